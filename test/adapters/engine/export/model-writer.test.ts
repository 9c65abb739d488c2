import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { SafetensorsModelWriter } from "../../../../src/adapters/engine/export/safetensors-model-writer.ts";
import { floats, sizeOf } from "../../../../src/adapters/engine/graph/tensor.ts";
import { castFloats } from "../../../../src/adapters/engine/weights/float-types.ts";
import {
  Safetensors,
  safetensorsHeader,
  writeSafetensors,
} from "../../../../src/adapters/engine/weights/safetensors.ts";
import { fillUniform } from "../../../../src/domain/random.ts";
import { ScratchEngine } from "../../../support/engine.ts";
import { bareGpt2, logprobsOf, trainBriefly } from "../../../support/export.ts";
import { scratchFolder } from "../../../support/scratch-folder.ts";
import { ARCHITECTURES, FIXTURES, relativeError } from "../support.ts";

const writer = new SafetensorsModelWriter();
const engine = new ScratchEngine({ threads: 1 });
afterAll(() => engine.close());

async function save(files) {
  const folder = scratchFolder();
  for (const { name, size, bytes } of files) {
    await writeFile(join(folder, name), bytes);
    expect(readFileSync(join(folder, name)).length, name).toBe(size);
  }
  return folder;
}

const readJson = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));
const random = (...dims) => floats(fillUniform(new Float32Array(sizeOf(dims)), 1, dims), dims);
const lora = (module, a, b) => [
  [`base_model.model.${module}.lora_A.weight`, a],
  [`base_model.model.${module}.lora_B.weight`, b],
];
const adapterOf = (tensors, config = {}) => ({
  "adapter_config.json": Buffer.from(JSON.stringify({ r: 2, lora_alpha: 6, ...config })),
  "adapter_model.safetensors": writeSafetensors(tensors),
});
function baseOf(tensors, config = {}) {
  const folder = scratchFolder({ "config.json": config });
  writeFileSync(join(folder, "model.safetensors"), writeSafetensors(Object.entries(tensors)));
  return folder;
}

/** W + 3 B A, for rank 2, with A and B at a place in their stacks. */
function sum({ data, dims: [rows, columns] }, a, b, [inA, inB] = [0, 0]) {
  const term = (i, k) =>
    b.data[(inB * rows + Math.floor(i / columns)) * 2 + k] * a.data[(inA * 2 + k) * columns + (i % columns)];
  return data.map((w, i) => w + 3 * (term(i, 0) + term(i, 1)));
}

test.each([...ARCHITECTURES, "bare gpt2"])("a merged %s gives the adapter's logprobs", async (name) => {
  const source = name === "bare gpt2" ? bareGpt2() : join(FIXTURES, name);
  const { files, logprobs } = await trainBriefly(engine, source, { trainUnembed: true });
  const folder = await save(writer.merged(files, source, "float32"));

  expect(relativeError(await logprobsOf(engine, folder), logprobs)).toBeLessThan(1e-5);
  expect(relativeError(await logprobsOf(engine, source), logprobs)).toBeGreaterThan(0.05);
  expect(readJson(folder, "config.json")).toMatchObject({ tie_word_embeddings: false, dtype: "float32" });
  expect(readdirSync(folder).filter((file) => !/^(config|model)/.test(file))).toEqual([]);
});

test("a whole model keeps the settings of its image processor, and no other file of the base model", async () => {
  const base = baseOf({ "model.a.weight": random(3, 4) });
  writeFileSync(join(base, "preprocessor_config.json"), '{"size": 1.0}');
  writeFileSync(join(base, "notes.json"), "{}");
  const merged = writer.merged(adapterOf(lora("model.a", random(2, 4), random(3, 2))), base, "float32");

  for (const files of [merged, writer.full({ tensors: [], async *read() {} }, base, "float32")]) {
    const folder = await save(files);
    expect(readdirSync(folder).sort()).toEqual(["config.json", "model.safetensors", "preprocessor_config.json"]);
    expect(readFileSync(join(folder, "preprocessor_config.json"), "utf8")).toBe('{"size": 1.0}');
  }
});

test("an export of a model with a vision tower names its modules in full, and keeps its config's floats", async () => {
  const source = join(FIXTURES, "gemma4");
  const { files } = await trainBriefly(engine, source, { trainUnembed: false });
  const adapter = await save(writer.adapter(files, { name: "base", modelType: "gemma4" }, "float32"));
  const { target_modules } = readJson(adapter, "adapter_config.json");
  expect(target_modules).toContain("model.language_model.layers.3.self_attn.q_proj");
  expect(JSON.parse(Buffer.from(files["adapter_config.json"]).toString()).target_modules).toEqual(target_modules);

  const merged = await save(writer.merged(files, source, "float32"));
  expect(readFileSync(join(merged, "config.json"), "utf8")).toContain('"final_logit_softcapping": 4.0,');
});

test.each([
  ["bfloat16", "BF16", 1e-2],
  ["float16", "F16", 1e-3],
])("merging to %s keeps a tied model tied", async (dtype, stored, tolerance) => {
  const source = join(FIXTURES, "qwen3");
  const { files, logprobs } = await trainBriefly(engine, source, { trainUnembed: false });
  const folder = await save(writer.merged(files, source, dtype));

  const file = Safetensors.ofFile(join(folder, "model.safetensors"));
  expect(new Set(file.names.map((name) => file.layout(name).dtype))).toEqual(new Set([stored]));
  expect(file.names).not.toContain("lm_head.weight");
  expect(readJson(folder, "config.json")).toMatchObject({ tie_word_embeddings: true, dtype });
  expect(relativeError(await logprobsOf(engine, folder), logprobs)).toBeLessThan(tolerance);
});

test("a large weight of an unknown architecture is merged in pieces, with other work in between", async () => {
  const [w, a, b] = [random(1100, 300), random(2, 300), random(1100, 2)];
  const base = baseOf({ "odd.weight": w }, { model_type: "novel", _name_or_path: "/srv/models/novel" });
  const files = writer.merged(adapterOf(lora("odd", a, b)), base, "float32");

  const pieces = [];
  let turns = 0;
  for await (const piece of files.at(-1).bytes) {
    pieces.push(piece);
    setImmediate(() => turns++);
  }
  expect(pieces).toHaveLength(4);
  expect(turns).toBeGreaterThanOrEqual(3);
  const merged = Safetensors.ofBytes("merged", Buffer.concat(pieces)).read("odd.weight", w.dims);
  expect(relativeError(merged.data, sum(w, a, b))).toBeLessThan(1e-7);
  expect(readJson(await save([files[0]]), "config.json")).not.toHaveProperty("_name_or_path");
});

test("stacked experts become one module each, and a stack of one is shared", async () => {
  const [w, a, b] = [random(5, 4), random(1, 2, 4), random(3, 5, 2)];
  const names = [0, 1, 2].map((i) => `model.layers.0.mlp.experts.${i}.up_proj.weight`);
  const adapter = adapterOf(lora("model.layers.0.mlp.experts.w3", a, b));
  const base = baseOf(Object.fromEntries(names.map((name) => [name, w])));

  const merged = Safetensors.ofFile(join(await save(writer.merged(adapter, base, "float32")), "model.safetensors"));
  for (const [i, name] of names.entries()) {
    expect(relativeError(merged.read(name, w.dims).data, sum(w, a, b, [0, i]))).toBeLessThan(1e-7);
  }
  const folder = await save(writer.adapter(adapter, { name: "some/moe" }, "float32"));
  expect(Safetensors.ofFile(join(folder, "adapter_model.safetensors")).names).toHaveLength(6);
  expect(readJson(folder, "adapter_config.json").target_modules).toEqual(["up_proj"]);
});

test("an adapter's config names the base model and every adapted module, whatever the server wrote", async () => {
  const tensors = ["model.layers.0.mlp.up_proj", "lm_head"].flatMap((name) => lora(name, random(2, 4), random(5, 2)));
  const adapter = adapterOf(tensors, { base_model_name_or_path: "/srv/base", target_modules: null });
  const folder = await save(writer.adapter(adapter, { name: "some/base", revision: "abc" }, "float32"));

  expect(readJson(folder, "adapter_config.json")).toMatchObject({
    base_model_name_or_path: "some/base",
    revision: "abc",
    target_modules: ["mlp.up_proj", "lm_head"],
  });
  const written = Safetensors.ofFile(join(folder, "adapter_model.safetensors"));
  for (const [name, tensor] of tensors) expect(written.read(name, tensor.dims)).toEqual(tensor);
});

test("Tinker's output layer gets transformers' name, in both formats", async () => {
  const [w, a, b] = [random(5, 4), random(2, 4), random(5, 2)];
  const adapter = adapterOf(lora("model.unembed_tokens", a, b), { target_modules: "all-linear" });

  const folder = await save(writer.adapter(adapter, { name: "some/base" }, "float32"));
  expect(readJson(folder, "adapter_config.json").target_modules).toEqual(["lm_head"]);
  const written = Safetensors.ofFile(join(folder, "adapter_model.safetensors"));
  for (const [name, tensor] of lora("lm_head", a, b)) expect(written.read(name, tensor.dims)).toEqual(tensor);

  const whole = await save(writer.merged(adapter, baseOf({ "lm_head.weight": w }), "float32"));
  const merged = Safetensors.ofFile(join(whole, "model.safetensors")).read("lm_head.weight", w.dims);
  expect(relativeError(merged.data, sum(w, a, b))).toBeLessThan(1e-7);
});

const ATTENTION = "layers.0.linear_attn";
/** Listed out of order, and of unequal heights. */
const SPLIT = {
  v: [random(2, 4), random(6, 2)],
  q: [random(1, 2, 4), random(3, 2)],
  k: [random(1, 1, 2, 4), random(1, 3, 2)],
};
const splitQkv = (parts) => parts.flatMap((part) => lora(`model.${ATTENTION}.in_proj_${part}`, ...SPLIT[part]));
const rowsOf = ({ data }, from, count) => floats(data.subarray(from * 4, (from + count) * 4), [count, 4]);

test("Qwen3.5's separate q, k and v updates become one, in that order, in both formats", async () => {
  const w = random(12, 4);
  const expected = [
    ...sum(rowsOf(w, 0, 3), ...SPLIT.q),
    ...sum(rowsOf(w, 3, 3), ...SPLIT.k),
    ...sum(rowsOf(w, 6, 6), ...SPLIT.v),
  ];
  const module = `model.language_model.${ATTENTION}.in_proj_qkv`;
  const adapter = adapterOf(splitQkv(["v", "q", "k"]));
  const base = baseOf({ [`${module}.weight`]: w }, { model_type: "qwen3_5" });

  const merged = Safetensors.ofFile(join(await save(writer.merged(adapter, base, "float32")), "model.safetensors"));
  expect(relativeError(merged.read(`${module}.weight`, w.dims).data, expected)).toBeLessThan(1e-7);

  const folder = await save(writer.adapter(adapter, { name: "qwen", modelType: "qwen3_5" }, "float32"));
  expect(readJson(folder, "adapter_config.json")).toMatchObject({
    target_modules: [module],
    rank_pattern: { in_proj_qkv: 6 },
    alpha_pattern: { in_proj_qkv: 18 },
  });
  const file = Safetensors.ofFile(join(folder, "adapter_model.safetensors"));
  const [a, b] = lora(module, [6, 4], [12, 6]).map(([name, dims]) => file.read(name, dims).data);
  const product = (i) => [0, 1, 2, 3, 4, 5].reduce((total, k) => total + b[(i >> 2) * 6 + k] * a[k * 4 + (i % 4)], 0);
  expect(
    relativeError(
      w.data.map((value, i) => value + 3 * product(i)),
      expected,
    ),
  ).toBeLessThan(1e-6);

  expect(() => writer.merged(adapterOf(splitQkv(["q", "k"])), base, "float32")).toThrow("only some of the modules");
});

test("Qwen3.5's fused experts get each expert's gate rows and then its up rows", async () => {
  const [w, a, gate, up] = [random(2, 6, 4), random(1, 2, 4), random(2, 3, 2), random(1, 2, 3, 2)];
  const name = "model.language_model.layers.0.mlp.experts.gate_up_proj";
  const adapter = adapterOf([
    ...lora("model.layers.0.mlp.experts.w3", a, up),
    ...lora("model.layers.0.mlp.experts.w1", a, gate),
  ]);
  const folder = await save(writer.merged(adapter, baseOf({ [name]: w }, { model_type: "qwen3_5_moe" }), "float32"));

  const expected = [gate, up, gate, up].flatMap((b, i) => [...sum(rowsOf(w, 3 * i, 3), a, b, [0, i >> 1])]);
  const merged = Safetensors.ofFile(join(folder, "model.safetensors")).read(name, w.dims);
  expect(relativeError(merged.data, expected)).toBeLessThan(1e-7);
  expect(() => writer.merged(adapter, baseOf({ [name]: w }, { model_type: "gpt_oss" }), "float32")).toThrow(
    "no such weight",
  );
});

test("what does not fit is refused before any byte is made", () => {
  const [a, b] = [random(2, 4), random(5, 2)];
  const weights = { "x.weight": random(5, 4), "model.embed_tokens.weight": random(5, 4) };
  const base = baseOf(weights, { tie_word_embeddings: false });
  const cases = [
    [adapterOf(lora("y", a, b)), "changes y.weight, and the base model has no such weight"],
    [adapterOf(lora("lm_head", a, b)), "changes lm_head.weight"],
    [adapterOf(lora("x", a, random(6, 2))), "x is [6,4], and the base model's is [5,4]"],
    [adapterOf(lora("x", a, b), { r: 3 }), "x is not of rank 3"],
    [adapterOf(lora("x", a, b).slice(1)), "no tensor base_model.model.x.lora_A.weight"],
    [adapterOf([...lora("x", a, b), ["x.lora_magnitude_vector", random(5)]]), "is not a LoRA matrix"],
    [adapterOf(lora("x", a, random(3, 5, 2))), "neither a pair of matrices"],
    [adapterOf(lora("x", a, b), { use_rslora: true }), "use_rslora"],
    [adapterOf([]), "no tensors"],
  ];
  for (const [adapter, message] of cases) expect(() => writer.merged(adapter, base, "float32")).toThrow(message);
  const quantized = baseOf(weights, { quantization_config: {} });
  expect(() => writer.merged(adapterOf(lora("x", a, b)), quantized, "float32")).toThrow("quantized");
});

test.each(["BF16", "F16"])("%s rounds to the nearest value, and ties to the even one", (dtype) => {
  const patterns = Uint16Array.from({ length: 2 ** 16 }, (_, bits) => bits);
  const header = safetensorsHeader([{ name: "all", dtype, dims: [2 ** 16], size: 2 ** 17 }]);
  const file = Safetensors.ofBytes("all", Buffer.concat([header, new Uint8Array(patterns.buffer)]));
  const values = file.read("all", [2 ** 16]).data;
  const rounded = (floats) => new Uint16Array(castFloats(floats, dtype).buffer);
  const one = (value) => rounded(Float32Array.of(value))[0];
  const infinity = values.indexOf(Number.POSITIVE_INFINITY);

  expect(rounded(values).findIndex((bits, i) => !Object.is(values[bits], values[i]))).toBe(-1);
  expect([one(3.4028e38), one(1e-45)]).toEqual([infinity, 0]);
  const neighbours = fc.property(fc.nat(infinity - 2), (low) => {
    // BF16 by its bits: its subnormals are float32's, which a thread that has run the engine flushes to zero.
    const between = (share) =>
      dtype === "BF16"
        ? rounded(new Float32Array(Uint32Array.of((low + share) * 2 ** 16).buffer))[0]
        : one(values[low] + share * (values[low + 1] - values[low]));
    expect([0.49, 0.5, 0.51].map(between)).toEqual([low, low + (low % 2), low + 1]);
  });
  fc.assert(neighbours, { seed: 1, numRuns: 2000 });
});
