import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { splitRows } from "../../../src/domain/data/datasets/split.ts";
import { BatchPlan } from "../../../src/domain/training/batches.ts";
import { losesTrainedTokens, toDatum } from "../../../src/domain/training/datum.ts";
import { recommendedLearningRate } from "../../../src/domain/training/default-hyperparameters.ts";
import { testMetrics, trainMetrics } from "../../../src/domain/training/metrics.ts";
import { learningRateAt } from "../../../src/domain/training/training-schedule.ts";
import { toyModel } from "../../support/toy-model.ts";

const range = (length) => Array.from({ length }, (_, i) => i);

describe("a datum", () => {
  const example = { tokens: [10, 11, 12, 13, 14, 15], weights: [0, 0, 1, 1, 1, 0] };

  it("is shifted, with weights that sum to 1 after truncation", () => {
    expect(toDatum(example)?.weights).toEqual([0, 0.3333333432674408, 0.3333333432674408, 0.3333333432674408, 0]);
    expect(toDatum(example, 4)).toEqual({ input: [10, 11, 12], targets: [11, 12, 13], weights: [0, 0.5, 0.5] });
  });

  it("tells when truncation costs some or all of the reply", () => {
    expect([5, 4].map((length) => losesTrainedTokens(example, length))).toEqual([false, true]);
    expect(toDatum(example, 2)).toBeUndefined();
  });
});

describe("batches", () => {
  it("come in the cookbook's order", () => {
    const { train, test } = splitRows(range(10), 2, 0);
    const epochs = [...new BatchPlan(train, { batchSize: 8, epochs: 2, dropLast: true }).from(0)];
    expect([test, ...epochs.map(({ rows }) => rows)].map((rows) => rows.join(""))).toEqual([
      "46",
      "39580271",
      "02793851",
    ]);
  });

  it("keep the last partial batch unless told to drop it", () => {
    const sizes = (options) =>
      [...new BatchPlan(range(5), { batchSize: 2, epochs: 1, dropLast: false, ...options }).from(0)].map(
        ({ rows }) => rows.length,
      );
    expect([sizes({}), sizes({ dropLast: true }), sizes({ maxSteps: 1 })]).toEqual([[2, 2, 1], [2, 2], [2]]);
  });

  it("cover every row once an epoch, and resume anywhere", () => {
    const small = fc.integer({ min: 1, max: 20 });
    const property = fc.property(small, small, small, (size, batchSize, step) => {
      const plan = new BatchPlan(range(size), { batchSize, epochs: 3, dropLast: false });
      const all = [...plan.from(0)];
      expect([...plan.from(step)]).toEqual(all.slice(step));
      expect(all.flatMap(({ epoch, rows }) => (epoch === 1 ? rows : [])).sort((a, b) => a - b)).toEqual(range(size));
    });
    fc.assert(property, { seed: 2 });
  });
});

it.each([
  ["linear", 0, [1, 0.75, 0.5, 0.25]],
  ["cosine", 0, [1, 0.853553, 0.5, 0.146447]],
  ["constant", 3, [0.25, 0.5, 0.75, 1]],
  ["linear", 2, [1 / 3, 2 / 3, 1, 0.5]],
])("follows a %s schedule after %i warm-up steps", (name, warmupSteps, shares) => {
  const rates = range(4).map((step) => learningRateAt(step, { name, peakRate: 2, totalSteps: 4, warmupSteps }));
  expect(rates).toEqual(shares.map((share) => expect.closeTo(2 * share, 5)));
});

it.each([
  ["meta-llama/Llama-3.1-8B", 4096, 0.0002856415043086949],
  ["Qwen/Qwen3-8B", 4096, 7.5e-4],
  ["Qwen/Qwen2.5-7B", 4096, 0.00047297908091376354],
  ["HuggingFaceTB/SmolLM2-135M-Instruct", 576, 5e-4],
])("recommends the cookbook's rate for %s", (source, hiddenSize, rate) => {
  expect(recommendedLearningRate(source, { hiddenSize })).toBeCloseTo(rate, 15);
});

describe("metrics", () => {
  const model = toyModel();

  it("weigh the NLL, and count bits over whole characters without special tokens", () => {
    const datum = { input: [1, 2, 3, 4], targets: model.tokenizer.encode("xé</s>"), weights: [0, 0.25, 0.25, 0.5] };
    expect(trainMetrics([datum], [[Number.NaN, -1, -3, -5]], model)).toEqual({
      num_sequences: 1,
      num_tokens: 4,
      num_loss_tokens: 1,
      train_mean_nll: 3.5,
      train_mean_bpb: 4 / (2 * Math.LN2),
    });
  });

  it("are null when nothing was scored", () => {
    expect(testMetrics([], [], model)).toEqual({ "test/nll": null, "test/bpb": null });
  });
});
