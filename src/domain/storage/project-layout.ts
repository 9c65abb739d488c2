/** What a project's folder holds, unless `--config` and `--data-dir` say otherwise. */
export const CONFIG_FILE = "tunesmith.yaml";
export const DATA_DIR = ".tunesmith";
