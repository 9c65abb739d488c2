/** The default names of a project's config file and data folder, which `--config` and `--data-dir` override. */
export const CONFIG_FILE = "tunesmith.yaml";
export const DATA_DIR = ".tunesmith";
/** The file in a data folder that holds a full-access API key for the server that is using the folder. */
export const KEY_FILE = "server-key";
