import { expect, it } from "vitest";
import { addScaled, dot } from "../../../../src/domain/analysis/nd-array.ts";
import { fillUniform } from "../../../../src/domain/random.ts";
import { FEATURES } from "../../../../src/domain/tuning/tagger/features.ts";
import { newNetwork, runNetwork } from "../../../../src/domain/tuning/tagger/networks.ts";

const sizes = { features: 9, ownFeatures: 7, vectorWidth: 5, scores: 6 };
const random = (length, seed) => fillUniform(new Float32Array(length), 1, [seed]);
const batch = {
  lengths: [2, 5, 1, 3, 2],
  features: Int32Array.from({ length: 13 * FEATURES }, (_, at) => ((at * 7) % 10) - 1),
  vectors: random(13 * 5, 1),
};

it.each(["linear", "lstm"] as const)("the %s network's gradients match finite differences", (architecture) => {
  const network = newNetwork(architecture, sizes, [0]);
  const ofScores = random(13 * 6, 2);
  const gradients = new Map(Object.values(network.tensors).map((t) => [t, new Float32Array(t.data.length)]));
  const recorder = {
    adam: (tensor, gradient) => addScaled(gradients.get(tensor), gradient, 1),
    adagrad: (tensor, row, gradient) =>
      addScaled(gradients.get(tensor).subarray(row * gradient.length, (row + 1) * gradient.length), gradient, 1),
  };
  runNetwork(network, batch).learn(ofScores, recorder as never);

  for (const [name, tensor] of Object.entries(network.tensors)) {
    const direction = random(tensor.data.length, 3);
    const lossAfter = (step) => {
      addScaled(tensor.data, direction, step);
      return dot(runNetwork(network, batch).scores, ofScores);
    };
    const measured = (lossAfter(1e-3) - lossAfter(-2e-3)) / 2e-3;
    lossAfter(1e-3);
    expect(dot(gradients.get(tensor), direction) / measured, name).toBeCloseTo(1, 1);
  }
});

it("scores a text alike alone and in a batch", () => {
  const network = newNetwork("lstm", sizes, [0]);
  const alone = runNetwork(network, {
    lengths: [5],
    features: batch.features.subarray(2 * FEATURES, 7 * FEATURES),
    vectors: batch.vectors.subarray(2 * 5, 7 * 5),
  });
  expect(alone.scores).toEqual(runNetwork(network, batch).scores.subarray(2 * 6, 7 * 6));
});
