import fc from "fast-check";
import { expect, test } from "vitest";
import { trainDictionary } from "../../../src/app/analysis/sae-training-loop.ts";
import { addScaled, largest, sliceOf, zeros } from "../../../src/domain/analysis/nd-array.ts";
import { decode, encode } from "../../../src/domain/analysis/sae/dictionary.ts";
import { ReconstructionTally } from "../../../src/domain/analysis/sae/reconstruction.ts";
import { SaeTrainer, standardize } from "../../../src/domain/analysis/sae/trainer.ts";
import { fillUniform, Pcg64 } from "../../../src/domain/random.ts";
import { folderAt, plainMultiply } from "../../support/dictionaries.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";

const [WIDTH, FEATURES] = [16, 8];

/** Two of eight planted features a row, far from the origin. Each has its own direction in the targets. */
function planted(count, seed, transcodes) {
  const random = new Pcg64(seed);
  const sides = [0, 1].map((side) => ({
    rows: { dims: [count, WIDTH], data: zeros(count, WIDTH).data.fill(50) },
    features: { dims: [FEATURES, WIDTH], data: fillUniform(new Float32Array(FEATURES * WIDTH), 5 + 20 * side, [side]) },
  }));
  for (let i = 0; i < 2 * count; i++) {
    const [feature, size] = [random.upTo(FEATURES - 1), 1 + random.random()];
    for (const { rows, features } of sides)
      addScaled(sliceOf(rows, i >> 1).data, sliceOf(features, feature).data, size);
  }
  return { inputs: sides[0].rows, targets: sides[Number(transcodes)].rows };
}

function train(transcodes, context = {}) {
  const site = { hook: "a", outputHook: transcodes ? "b" : "a" };
  const hyperparameters = { latents: 24, k: 3, steps: 150, batchSize: 32, learningRate: 0.03, seed: [0] };
  return trainDictionary(site, planted(500, 1, transcodes), hyperparameters, {
    multiply: plainMultiply,
    signal: new AbortController().signal,
    folder: folderAt(scratchFolder()),
    stateFile: "state",
    onStep: async () => {},
    ...context,
  });
}

test.each([false, true])(
  "training learns planted features, and resumes exactly (transcoder: %s)",
  async (transcodes) => {
    const whole = await train(transcodes);
    const { inputs, targets } = planted(200, 2, transcodes);
    const [codes, tally] = [await encode(whole.dictionary, inputs, plainMultiply), new ReconstructionTally(WIDTH)];
    tally.add(codes, decode(whole.dictionary, codes, inputs), targets);
    expect(tally.fit.explained_variance).toBeGreaterThan(0.9);
    expect(Math.abs(tally.fit.l0 - 3)).toBeLessThan(0.4);

    const [folder, cancel, steps] = [folderAt(scratchFolder()), new AbortController(), []];
    const onStep = async (step) => step === 110 && cancel.abort(new Error("cancelled"));
    await expect(train(transcodes, { folder, signal: cancel.signal, onStep })).rejects.toThrow("cancelled");
    expect(await train(transcodes, { folder, onStep: async (step) => steps.push(step) })).toEqual(whole);
    expect(steps[0]).toBe(101);
  },
);

test("latents that cannot fire come back only by being restarted", async () => {
  const finalLoss = async (revives) => {
    const batch = planted(32, 1, false);
    standardize(batch.inputs);
    const trainer = new SaeTrainer(
      { hook: "a", outputHook: "a" },
      { inputs: WIDTH, outputs: WIDTH, latents: 8, k: 4 },
      [0],
    );
    trainer.state.encoderBias.data.fill(-100);
    for (let step = 0; step < 40; step++) await trainer.learn(batch, { step, rate: 0.03, revives }, plainMultiply);
    return (await trainer.learn(batch, { step: 40, rate: 0, revives }, plainMultiply)).loss;
  };
  expect(await finalLoss(false)).toBeCloseTo(1);
  expect(await finalLoss(true)).toBeLessThan(0.5);
});

test("largest agrees with sorting", () => {
  const property = fc.property(
    fc.array(fc.integer({ min: -5, max: 9 })),
    fc.integer({ min: 1, max: 6 }),
    (values, k) => {
      const sorted = [...values.keys()].filter((i) => values[i] > 0).sort((a, b) => values[b] - values[a]);
      expect(largest(Float32Array.from(values), k)).toEqual(sorted.slice(0, k).sort((a, b) => a - b));
    },
  );
  fc.assert(property, { seed: 1 });
});
