import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { adamStep, freshAdamState } from "../../../src/adapters/engine/training/adamw.ts";
import { buildBackward } from "../../../src/adapters/engine/training/loss-program.ts";
import { packSequences } from "../../../src/adapters/engine/training/packing.ts";
import { readAdamState, writeCheckpoint } from "../../../src/adapters/engine/weights/checkpoint.ts";
import { Safetensors } from "../../../src/adapters/engine/weights/safetensors.ts";
import { expectPeftLogprobsAndGradients } from "./parity.ts";
import { ARCHITECTURES, datumOf, FIXTURES, loadFixture, relativeError } from "./support.ts";

/** From three tokens, so that sequences often start alike, contain each other or are equal. */
const sequences = fc.array(fc.array(fc.nat(2), { minLength: 2, maxLength: 40, size: "max" }), {
  minLength: 1,
  maxLength: 12,
});

describe("packing", () => {
  test("every sequence can be read back along its rows, and no pack is over budget without cause", () => {
    const property = fc.property(sequences, fc.integer({ min: 1, max: 100 }), (batch, budget) => {
      const packs = packSequences(batch, Math.ceil(budget / 2), budget);
      expect(packs.flatMap(({ rows }) => [...rows.keys()]).sort()).toEqual([...batch.keys()].sort());
      for (const { tokens, positions, parents, rows } of packs) {
        expect(tokens.length).toBeLessThanOrEqual(Math.max(budget, ...[...rows.values()].map(({ length }) => length)));
        for (const [index, path] of rows) {
          expect(path.map((row) => tokens[row])).toEqual(batch[index]);
          expect(path.map((row) => positions[row])).toEqual([...path.keys()]);
          expect(path.map((row) => parents[row])).toEqual([-1, ...path.slice(0, -1)]);
        }
      }
    });
    fc.assert(property, { seed: 1 });
  });

  test.each([100, 600, 1100, 3000])("a system prompt of %i tokens is computed at most twice for 32 rows", (length) => {
    const batch = Array.from({ length: 32 }, (_, row) => [...Array(length).fill(0), ...Array(20).fill(row + 1)]);
    expect(packSequences(batch, 1024, 8192).length).toBeLessThanOrEqual(2);
  });

  test("a shared start is written once", () => {
    const batch = [[7, 8, 9, 1], [5], [7, 8, 9, 2], [7, 8]];
    expect(packSequences(batch, 100, 100).map(({ tokens }) => tokens)).toEqual([[5, 7, 8, 9, 1, 2]]);
  });
});

describe.each(["qwen3", "mistral", "lfm2", "qwen3_5", "gpt2"])("gradients of %s", (name) => {
  const fixture = loadFixture(name);

  test("are the same for a packed batch as for its examples one at a time", async () => {
    const property = fc.asyncProperty(sequences, fc.integer({ min: 8, max: 400 }), async (batch, budget) => {
      const weights = (tokens) => tokens.slice(1).map((_, i) => (i % 3 === 1 ? 0 : 1 / (1 + i)));
      const data = batch.map((tokens) => datumOf(tokens, weights(tokens)));
      const [packed, alone] = [fixture.trainer({ pack_tokens: budget }), fixture.trainer()];

      const { loss } = await packed.forwardBackward(data);
      let summed = 0;
      for (const datum of data) summed += (await alone.forwardBackward([datum])).loss;

      expect(Math.abs(loss / summed - 1)).toBeLessThan(1e-5);
      expect(relativeError(packed.gradient, alone.gradient)).toBeLessThan(1e-4);
    });
    await fc.assert(property, { seed: 2, numRuns: 15 });
  });

  test("are the same when the output layer takes several chunks", async () => {
    const data = [0, 1, 2].map((n) => datumOf(Array.from({ length: 200 }, (_, i) => (i * i + n) % 48)));
    const [together, alone] = [fixture.trainer(), fixture.trainer({ pack_tokens: 1 })];
    await together.forwardBackward(data);
    await alone.forwardBackward(data);
    expect(relativeError(together.gradient, alone.gradient)).toBeLessThan(1e-4);
  });
});

describe.each(ARCHITECTURES)("%s", (name) => {
  test("gives PEFT's gradients when memory is so short that blocks are recomputed", async () => {
    const fixture = loadFixture(name);
    const use = vi.spyOn(fixture.model, "program");
    await expectPeftLogprobsAndGradients(fixture, { memory_gb: 0.1 });
    const recomputing = buildBackward({ recompute: true, dropout: false, integers: "none" });
    expect(use.mock.calls.map(([factory]) => factory)).toContain(recomputing);
  });

  test("in int8 stays near PEFT's gradients, and samples with the trainer's logprobs", async () => {
    const { trainer, sampler, expected, gradient } = loadFixture(name, FIXTURES, { precision: "int8" });
    const subject = trainer();
    await subject.forwardBackward(expected.data);
    expect(relativeError(subject.gradient, gradient)).toSatisfy((error) => error > 1e-4 && error < 0.15);

    const request = { prompt: expected.prompt, count: 1, maxTokens: 8, temperature: 0, stop: [] };
    const [{ tokens, logprobs }] = await sampler().sample(request);
    const scored = await subject.forward([datumOf([...expected.prompt, ...tokens])]);
    expect(relativeError(logprobs, scored.logprobs[0].slice(-8))).toBeLessThan(0.02);
  });
});

describe("AdamW", () => {
  const params = { learningRate: 0.1, beta1: 0.9, beta2: 0.95, eps: 1e-8, weightDecay: 0.5, gradClipNorm: 1 };

  const whole = (size) => new Map([["all", [[0, size] as const]]]);

  test("follows PyTorch's clipping, decay and bias correction", () => {
    const [values, state] = [Float32Array.of(1, -2), freshAdamState(2)];
    expect(adamStep(values, Float32Array.of(3, 4), whole(2), state, params)).toBe(5);
    adamStep(values, Float32Array.of(-0.5, 0.25), whole(2), state, params);
    // From torch.optim.AdamW after clip_grad_norm_, on the same numbers.
    expect(relativeError(values, [0.80367911, -1.98706341])).toBeLessThan(1e-6);
  });

  test("leaves a frozen adapter out of the decay and the norm, and starts it afresh when thawed", () => {
    const layout = new Map([
      ["a", [[0, 1] as const]],
      ["b", [[1, 2] as const]],
    ]);
    const [values, state] = [Float32Array.of(1, 1), freshAdamState(2)];
    const groups = [{ adapters: ["a"], learningRate: 0.1 }];
    expect(adamStep(values, Float32Array.of(3, 4), layout, state, { ...params, groups })).toBe(3);
    expect([values[1], state.mean[1]]).toEqual([1, 0]);
    groups.push({ adapters: ["b"], learningRate: 0.25 });
    adamStep(values, Float32Array.of(3, 4), layout, state, { ...params, weightDecay: 0, groups });
    // A first update moves a weight by exactly the rate.
    expect(values[1]).toBeCloseTo(0.75, 6);
  });

  test("reads the single step count of a checkpoint without phases as every adapter's", () => {
    const { adapter, adam } = loadFixture("smollm2").trainer();
    for (const name of adapter.lora.layout.keys()) adam.steps.set(name, 7);
    const files = writeCheckpoint({ source: "any" }, adapter, adam);
    const { metadata } = Safetensors.ofBytes("optimizer", files["optimizer.safetensors"]);
    expect(metadata).toEqual({ format: "pt", tunesmith_format: "1", step: "7" });
    expect(readAdamState(adapter.lora, files).steps).toEqual(adam.steps);
  });

  test("reports a gradient that is not finite, and leaves the weights alone", () => {
    const values = Float32Array.of(1);
    expect(adamStep(values, Float32Array.of(Number.NaN), whole(1), freshAdamState(1), params)).toBeNaN();
    expect([...values]).toEqual([1]);
  });
});
