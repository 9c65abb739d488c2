import { expect, it } from "vitest";
import { recommendedLearningRate } from "../../../src/domain/training/default-hyperparameters.ts";

it.each([
  ["llama", "<|begin_of_text|>", 2.856e-4],
  ["qwen3", "", 4.73e-4],
  ["llama", "<|im_start|>", 5e-4],
])("knows a folder of any name by its files: %s with BOS %j", (modelType, bos_token, rate) => {
  const profile = { hiddenSize: 4096, modelType, namedTokens: { bos_token } };
  expect(recommendedLearningRate("/models/mine", profile)).toBeCloseTo(rate, 6);
});
