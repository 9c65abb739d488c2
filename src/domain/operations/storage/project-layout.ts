/** What a project's folder holds, unless `--config` and `--data-dir` say otherwise. */
export const CONFIG_FILE = "tunesmith.yaml";
export const DATA_DIR = ".tunesmith";
/** In a data folder: a full key to the server that holds it. */
export const KEY_FILE = "server-key";
