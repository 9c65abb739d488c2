import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tinyModelFiles } from "../../src/adapters/engine/builtin-tiny.ts";
import { floats, sizeOf } from "../../src/adapters/engine/graph/tensor.ts";
import { readArchitecture } from "../../src/adapters/engine/models/read-architecture.ts";
import { weightLayout } from "../../src/adapters/engine/weights/full-weights.ts";
import { writeSafetensors } from "../../src/adapters/engine/weights/safetensors.ts";
import { fillUniform } from "../../src/domain/random.ts";
import { FIXTURES } from "../adapters/engine/support.ts";
import { scratchFolder } from "./scratch-folder.ts";

/** Wide enough for Q8_0's blocks of 32, with room for builtin/tiny's tokenizer. */
const SIZES = { hidden_size: 64, head_dim: 16, num_attention_heads: 4, intermediate_size: 96, vocab_size: 264 };

/** A model with a fixture's config, `changes` to its text model, random weights and builtin/tiny's tokenizer. */
export function randomModel(fixture: string, changes = {}, files = {}) {
  const config = JSON.parse(readFileSync(join(FIXTURES, fixture, "config.json"), "utf8"));
  Object.assign(config.text_config ?? config, SIZES, { bos_token_id: null, eos_token_id: null }, changes);
  const { "model.safetensors": _, ...tiny } = tinyModelFiles();
  const folder = scratchFolder({ ...tiny, "config.json": { ...config, dtype: "float32" }, ...files });

  const weights = Array.from(weightLayout(readArchitecture(folder, fixture)).tensors, ([name, { dims }], i) => {
    const bound = dims.length === 2 ? 2 * dims[1] ** -0.5 : 0.5;
    const values = fillUniform(new Float32Array(sizeOf(dims)), bound, [i]);
    return [name, floats(/norm|ln_.\.weight|scalar/.test(name) ? values.map((x) => x + 1) : values, dims)];
  });
  writeFileSync(join(folder, "model.safetensors"), writeSafetensors(weights));
  return folder;
}
