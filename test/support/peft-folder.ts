import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tinyModelFiles } from "../../src/adapters/engine/builtin-tiny.ts";
import { writeSafetensors } from "../../src/adapters/engine/weights/safetensors.ts";
import { fillUniform } from "../../src/domain/random.ts";

const { hidden_size: WIDTH } = JSON.parse(String(tinyModelFiles()["config.json"]));

export const Q_PROJ = "model.layers.1.self_attn.q_proj";

export function randomTensor(dims: number[], seed = 0) {
  return { data: fillUniform(new Float32Array(dims[0] * dims[1]), 0.5, [seed, ...dims]), dims };
}

/** The tensors of one module of builtin/tiny whose inputs and outputs are as wide as the residual stream. */
export function factors(module: string, { rank = 2, seed = 0 } = {}) {
  return {
    [`base_model.model.${module}.lora_A.weight`]: randomTensor([rank, WIDTH], seed),
    [`base_model.model.${module}.lora_B.weight`]: randomTensor([WIDTH, rank], seed),
  };
}

/** The files of an adapter for builtin/tiny, in PEFT's layout. */
export function peftFiles(config = {}, tensors = factors(Q_PROJ)) {
  const defaults = { peft_type: "LORA", base_model_name_or_path: "builtin/tiny", r: 2, lora_alpha: 8 };
  return {
    "adapter_config.json": JSON.stringify({ ...defaults, target_modules: ["q_proj", "o_proj"], ...config }),
    "adapter_model.safetensors": Buffer.from(writeSafetensors(Object.entries(tensors))),
  };
}

export function writeFolder(folder: string, files: Record<string, string | Uint8Array | undefined>) {
  mkdirSync(folder, { recursive: true });
  for (const [name, content] of Object.entries(files)) if (content) writeFileSync(join(folder, name), content);
}
