import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ExportedWeightsFolder } from "../../../../src/adapters/engine/export/exported-weights-folder.ts";
import { StreamingGgufWriter } from "../../../../src/adapters/engine/export/gguf/streaming-gguf-writer.ts";
import { TENSOR_TYPES } from "../../../../src/adapters/engine/export/gguf/tensor-types.ts";
import { Safetensors } from "../../../../src/adapters/engine/weights/safetensors.ts";
import { writeGguf } from "../../../support/export.ts";
import { readGguf } from "../../../support/gguf.ts";
import { randomModel } from "../../../support/random-model.ts";
import { scratchFolder } from "../../../support/scratch-folder.ts";

const weightsIn = (folder) => Safetensors.ofFile(join(folder, "model.safetensors"));
const valuesOf = (file, name) => file.read(name, file.layout(name).dims).data;
const floatsOf = ({ bytes }, dtype = "float32") => TENSOR_TYPES[dtype].decode(new Uint8Array(bytes));

/** A model's own weights, as a checkpoint of full fine-tuning. */
function asCheckpoint(folder) {
  const file = weightsIn(folder);
  async function* read(name) {
    yield valuesOf(file, name);
  }
  return { full: { tensors: file.names.map((name) => file.layout(name)), read } };
}

test("Q8_0 has a float16 scale for each 32 values, and rounds halves away from zero", () => {
  const values = new Float32Array(64);
  values.set([-254, 1, -1, 3, 0.9]);
  const bytes = TENSOR_TYPES.q8_0.encode(values);
  expect([...new Int8Array(bytes.buffer, 0, 7)]).toEqual([0x00, 0x40, -127, 1, -1, 2, 0]);
  expect([...bytes.subarray(34)]).toEqual(Array(34).fill(0));
  expect([...TENSOR_TYPES.q8_0.decode(bytes).subarray(0, 5)]).toEqual([-254, 2, -2, 4, 0]);
});

test("a Llama's queries are reordered, and only matrices with whole blocks are quantized", async () => {
  const folder = randomModel("smollm2", { intermediate_size: 40 });
  const { tensors } = readGguf(await writeGguf(folder, asCheckpoint(folder), "float32"));
  const stored = valuesOf(weightsIn(folder), "model.layers.1.self_attn.q_proj.weight");
  const row = (values, index) => values.slice(64 * index, 64 * (index + 1));
  const written = floatsOf(tensors["blk.1.attn_q.weight"]);
  expect([0, 1, 2, 17].map((i) => row(written, i))).toEqual([0, 8, 1, 24].map((i) => row(stored, i)));
  expect(tensors["output.weight"]).toBeUndefined();

  const quantized = readGguf(await writeGguf(folder, asCheckpoint(folder), "q8_0")).tensors;
  const types = ["token_embd", "blk.0.ffn_up", "blk.0.ffn_down", "output_norm"].map(
    (name) => quantized[`${name}.weight`].type,
  );
  expect(types).toEqual([8, 8, 1, 0]);
});

test("a sliding window that llama.cpp ignores ends the context", async () => {
  const contextOf = async (fixture) => {
    const folder = randomModel(fixture);
    const { metadata } = readGguf(await writeGguf(folder, asCheckpoint(folder), "float16"));
    return metadata[`${metadata["general.architecture"]}.context_length`];
  };
  expect([await contextOf("mistral"), await contextOf("gemma3")]).toEqual([7, 256]);
});

test.each([
  ["qwen2", { head_dim: 8 }, "head_dim to equal hidden_size"],
  ["qwen3", { attention_bias: true }, "o_proj.bias"],
  ["smollm3", {}, "every fourth layer"],
  ["lfm2", {}, "conv.in_proj.bias"],
  ["qwen3_5", {}, "linear_key_head_dim"],
  ["gemma3", { layer_types: ["full_attention", "sliding_attention"] }, "fixed interval"],
  [
    "qwen3",
    { rope_parameters: { rope_type: "yarn", factor: 2, original_max_position_embeddings: 8, beta_fast: 4 } },
    "beta_fast",
  ],
])("a %s that llama.cpp would run differently is refused: %j", async (fixture, changes, reason) => {
  const error = { code: "unsupported_model", message: expect.stringContaining(reason) };
  await expect(new StreamingGgufWriter().describe(randomModel(fixture, changes))).rejects.toMatchObject(error);
});

test("the weights that are verified are those in the file, even where it transposes them", async () => {
  const folder = randomModel("gpt2", { n_embd: 64 });
  const { tensors } = readGguf(await writeGguf(folder, asCheckpoint(folder), "q8_0"));
  const { path } = await new ExportedWeightsFolder(scratchFolder()).write(asCheckpoint(folder), folder, {
    format: "gguf",
    dtype: "q8_0",
  });
  const verified = valuesOf(weightsIn(path), "transformer.h.0.mlp.c_fc.weight");
  const inFile = floatsOf(tensors["blk.0.ffn_up.weight"], "q8_0");
  expect(verified).toEqual(verified.map((_, i) => inFile[(i % 256) * 64 + Math.floor(i / 256)]));
  expect(verified).not.toEqual(valuesOf(weightsIn(folder), "transformer.h.0.mlp.c_fc.weight"));
});

test("verified weights leave no folder after a cancel, or once another write follows a kill", async () => {
  const [folder, root] = [randomModel("qwen3"), scratchFolder()];
  const write = (signal) =>
    new ExportedWeightsFolder(root).write(asCheckpoint(folder), folder, { format: "merged", dtype: "float16" }, signal);
  const ofParent = `${process.ppid}-running`;
  for (const name of [ofParent, `${process.pid}-killed`, `${2 ** 31 - 1}-killed`])
    mkdirSync(join(root, hostname(), name), { recursive: true });

  const first = await write();
  await expect(write(AbortSignal.abort())).rejects.toThrow();
  expect(existsSync(first.path)).toBe(true);
  await first.remove();
  expect(readdirSync(join(root, hostname()))).toEqual([ofParent]);
});
