import { expect, test } from "vitest";
import { dot, zeros } from "../../../../src/domain/analysis/nd-array.ts";
import { attributeLatents } from "../../../../src/domain/analysis/ops/latent-attribution.ts";
import { plainMultiply } from "../../../support/dictionaries.ts";

const array = (dims, ...values) => ({ dims, data: Float32Array.from(values) });

test("in a linear model both methods agree, the parts add up, and a latent that flips the answer counts", async () => {
  const [stream, readout] = [array([1, 3], 3, 1, 2), array([1, 3], 1, -1, 0.25)];
  const inspector = {
    structure: { width: 3 },
    multiply: plainMultiply,
    logitDirections: async () => ({ directions: array([2, 3], ...readout.data, 0, 0, 0), biases: array([2], 0, 0) }),
    run: async (probes) =>
      probes.map(({ edits = [], backward }) => ({
        activations: { h: stream },
        gradients: { h: backward?.seeds["ln_final.hook_normalized"] },
        logits: array(
          [1, 2],
          dot(stream.data, readout.data) + dot((edits.at(-1)?.values ?? zeros(3)).data, readout.data),
          0,
        ),
      })),
  };
  const axes = array([2, 3], 1, 0, 0, 0, 1, 0);
  const dictionary = {
    ...{ hook: "h", outputHook: "h", activation: { type: "relu" }, normalization: "none", centred: false },
    ...{ encoder: axes, encoderBias: zeros(2).data, decoder: axes, decoderBias: zeros(3).data },
  };
  const question = { tokens: [0], correct: { token: 0 }, incorrect: { token: 1 } };
  expect(await attributeLatents(dictionary, question, { position: 0, ablates: true }, { inspector })).toEqual({
    logit_diff: 2.5,
    latents: [
      { latent: 0, activation: 3, gradient: 3, ablation: 3, flips: true },
      { latent: 1, activation: 1, gradient: -1, ablation: -1, flips: false },
    ],
    error: { gradient: 0.5, ablation: 0.5, flips: false },
  });
});
