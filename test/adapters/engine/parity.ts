import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { AdapterTrainer } from "../../../src/adapters/engine/training/adapter-trainer.ts";
import { readAdapter } from "../../../src/adapters/engine/weights/checkpoint.ts";
import { engineSettingsSchema } from "../../../src/domain/models/engine-settings.ts";
import { WEIGHTS_FILE } from "../../../src/domain/runs/checkpoint.ts";
import { FIXTURES, relativeError } from "./support.ts";

export async function expectPeftLogprobsAndGradients({ expected, gradient, trainer }, settings = {}) {
  const subject = trainer(settings);
  const { logprobs } = await subject.forwardBackward(expected.data);

  for (const [i, { weights, logprobs: wanted }] of expected.data.entries()) {
    const scored = (values) => values.filter((_, at) => weights[at] !== 0);
    expect(relativeError(scored(logprobs[i]), scored(wanted))).toBeLessThan(1e-4);
  }
  const { lora } = subject.adapter;
  const wanted = new Map(lora.named(gradient));
  expect(wanted.size).toBeGreaterThan(0);
  for (const [name, { data }] of lora.named(subject.gradient)) {
    expect(relativeError(data, wanted.get(name).data), name).toBeLessThan(1e-4);
  }
}

export async function expectPeftGreedyTokens({ expected, sampler }) {
  const request = { prompt: expected.prompt, count: 1, maxTokens: expected.greedy.length, temperature: 0, stop: [] };
  const [rollout] = await sampler().sample(request);
  expect(rollout.tokens).toEqual(expected.greedy);
}

/** `folder` holds what make_loss_fixtures.py wrote for this model. */
export async function expectTorchLosses({ model }, folder = join(FIXTURES, "../losses")) {
  const { data, cases } = JSON.parse(readFileSync(join(folder, "expected.json"), "utf8"));
  const lora = model.lora({ rank: 2, alpha: 6, roles: ["mlp", "unembed"] });
  const read = (name) => readAdapter(lora, { [WEIGHTS_FILE]: readFileSync(join(folder, `${name}.safetensors`)) });
  expect(cases).toHaveLength(5);
  for (const { loss, value } of cases) {
    const trainer = new AdapterTrainer(model, engineSettingsSchema.parse({}), read("adapter"));
    const pass = await trainer.forwardBackward(data, { loss });
    expect(relativeError([pass.loss], [value]), loss.name).toBeLessThan(1e-4);
    expect(relativeError(trainer.gradient, read(loss.name).values), loss.name).toBeLessThan(1e-4);
  }
}
