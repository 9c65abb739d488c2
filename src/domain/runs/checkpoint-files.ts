export const CONFIG_FILE = "adapter_config.json";
export const WEIGHTS_FILE = "adapter_model.safetensors";
export const OPTIMIZER_FILE = "optimizer.safetensors";

/** What the embedded engine saves in a checkpoint's folder. The optimizer's file stays only while it may be resumed. */
export const CHECKPOINT_FILES = [OPTIMIZER_FILE, WEIGHTS_FILE, CONFIG_FILE];
