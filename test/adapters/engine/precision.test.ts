import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { OnnxRuntime } from "../../../src/adapters/engine/graph/runtime.ts";
import { floats, input, weight } from "../../../src/adapters/engine/graph/tensor.ts";
import { memoryNeeded, precisionFor, refuseIfTooLarge, trainsInIntegers } from "../../../src/adapters/engine/memory.ts";
import { llama } from "../../../src/adapters/engine/models/llama.ts";
import { qwen3Options } from "../../../src/adapters/engine/models/llama-configs.ts";
import { castFloats, widenFloats } from "../../../src/adapters/engine/weights/float-types.ts";
import { floatMatrix, rowRanges } from "../../../src/adapters/engine/weights/frozen-matrix.ts";
import { halfMatrix } from "../../../src/adapters/engine/weights/half-matrix.ts";
import { nf4Matrix } from "../../../src/adapters/engine/weights/nf4-matrix.ts";
import { engineSettingsSchema } from "../../../src/domain/models/engine-settings.ts";
import { fillUniform } from "../../../src/domain/random.ts";
import { expectPeftGreedyTokens, expectPeftLogprobsAndGradients } from "./parity.ts";
import { datumOf, FIXTURES, loadFixture, relativeError } from "./support.ts";

const random = (dims, seed) => floats(fillUniform(new Float32Array(dims[0] * dims[1]), 1, [seed]), dims);
const dot = (a, b) => a.data.reduce((sum, value, i) => sum + value * b.data[i], 0);

/** Runs a matrix's products on random operands of three rows. */
async function productsOf(matrix, [rows, columns]) {
  const [x, dy] = [input(), input()];
  const outputs = [matrix.forward(x, undefined, false), matrix.forward(x, undefined, true), matrix.backward(dy)];
  const program = await new OnnxRuntime({ device: "cpu", threads: 1 }).compile(outputs);
  const operands = { x: random([3, columns], 1), dy: random([3, rows], 2) };
  const [y, narrow, dx] = await program.run([
    [x, operands.x],
    [dy, operands.dy],
  ]);
  await program.release();
  return { ...operands, y, narrow, dx };
}

/** It is multiplied in two parts, or in nine for a few rows. */
const LARGE = [4200, 2048];

describe("16-bit weights", () => {
  test.each(["llama3", "mistral", "lfm2", "gpt2"])("give PEFT's results for %s", async (name) => {
    const fixture = loadFixture(name, FIXTURES, { precision: "bf16" });
    await expectPeftLogprobsAndGradients(fixture);
    await expectPeftGreedyTokens(fixture);
  });

  test("give float32's products when a matrix is widened in parts", async () => {
    const w = random(LARGE, 0);
    const bits = new Uint16Array(castFloats(w.data, "BF16").buffer);
    widenFloats(bits, "BF16", w.data);
    const half = await productsOf(halfMatrix({ data: bits, dims: LARGE }, "BF16"), LARGE);
    const exact = await productsOf(floatMatrix(weight(w)), LARGE);
    for (const key of ["y", "narrow", "dx"]) expect(relativeError(half[key].data, exact[key].data)).toBeLessThan(1e-5);
  });

  test("are made from a float32 file by rounding", async () => {
    const { trainer, expected, gradient } = loadFixture("qwen2", FIXTURES, { precision: "bf16" });
    const subject = trainer();
    await subject.forwardBackward(expected.data);
    expect(relativeError(subject.gradient, gradient)).toSatisfy((error) => error > 1e-4 && error < 0.05);
  });
});

describe("nf4", () => {
  test.each([[LARGE], [[7, 9]], [[5, 100]]])(
    "a %j matrix is near the exact one, and the same both ways",
    async (dims) => {
      const w = random(dims, 0);
      const { x, y, dy, dx } = await productsOf(nf4Matrix(w), dims);
      const exact = await productsOf(floatMatrix(weight(w)), dims);
      expect(relativeError(y.data, exact.y.data)).toSatisfy((error) => error > 0.01 && error < 0.15);
      expect(dot(dx, x) / dot(dy, y)).toBeCloseTo(1, 4);
    },
  );

  test("samples with the trainer's logprobs", async () => {
    const { trainer, sampler, expected } = loadFixture("qwen3", FIXTURES, { precision: "nf4" });
    const request = { prompt: expected.prompt, count: 1, maxTokens: 8, temperature: 0, stop: [] };
    const [{ tokens, logprobs }] = await sampler().sample(request);
    const scored = await trainer().forward([datumOf([...expected.prompt, ...tokens])]);
    expect(relativeError(logprobs, scored.logprobs[0].slice(-8))).toBeLessThan(1e-4);
  });
});

test("a matrix's parts cover each row once", () => {
  const sizes = fc.integer({ min: 1, max: 300_000 });
  const property = fc.property(sizes, sizes, (rows, columns) => {
    const ranges = rowRanges([rows, columns]);
    expect([...ranges.map(([start]) => start), rows]).toEqual([0, ...ranges.map(([, end]) => end)]);
  });
  fc.assert(property, { seed: 1 });
});

describe("a model of Qwen3-4B's shape", () => {
  const config = {
    ...{ model_type: "qwen3", vocab_size: 151_936, hidden_size: 2560, intermediate_size: 9728, head_dim: 128 },
    ...{ num_hidden_layers: 36, num_attention_heads: 32, num_key_value_heads: 8, max_position_embeddings: 40_960 },
  };
  const model = { ...llama(qwen3Options(config), "model"), isStoredIn16Bits: true };
  const settings = (more) => engineSettingsSchema.parse(more);

  test("is widened only where memory is ample, and is never rounded unasked", () => {
    expect(precisionFor(model, settings({ memory_gb: 64 }))).toBe("fp32");
    expect(precisionFor(model, settings({ memory_gb: 12 }))).toBe("bf16");
    expect(precisionFor({ ...model, isStoredIn16Bits: false }, settings({ memory_gb: 12 }))).toBe("fp32");
  });

  test("trains in integers only under auto, and with room for the rounded copies", () => {
    expect(trainsInIntegers(model, settings({ memory_gb: 64 }))).toBe(true);
    expect(trainsInIntegers(model, settings({ memory_gb: 64, precision: "fp32" }))).toBe(false);
    expect(trainsInIntegers(model, settings({ memory_gb: 16 }))).toBe(false);
  });

  test("fits in 12 GB, and in 6 GB with the nf4 that the refusal names", () => {
    expect(memoryNeeded(model, settings({ memory_gb: 12 }))).toBeLessThan(12e9);
    expect(() => refuseIfTooLarge(model, "it", settings({ memory_gb: 6 }))).toThrow(/Set engine.precision to nf4/);
    expect(() => refuseIfTooLarge(model, "it", settings({ memory_gb: 6, precision: "nf4" }))).not.toThrow();
    expect(() => refuseIfTooLarge(model, "it", settings({ memory_gb: 2 }))).toThrow(/choose a smaller model/i);
  });
});
