import { expect, test } from "vitest";
import { BatchSampler } from "../../../src/adapters/engine/sampling/batch-sampler.ts";
import { loraConfigFor } from "../../../src/adapters/engine/weights/lora.ts";
import { engineSettingsSchema } from "../../../src/domain/models/engine-settings.ts";
import { fillUniform } from "../../../src/domain/random.ts";
import { loadFixture, relativeError } from "./support.ts";

test("an adapter of only some modules, merged or not, samples as one whose other matrices are zero", async () => {
  const { model } = loadFixture("llama3");
  const names = new Set(["model.layers.0.self_attn.v_proj", "model.layers.1.mlp.up_proj"]);
  const some = model.lora(loraConfigFor(model.architecture, { rank: 2, alpha: 6 }, names));
  const all = model.lora({ ...some.config, modules: undefined });
  expect([...some.layout.keys()]).toEqual([...names]);
  const [values, padded] = [fillUniform(new Float32Array(some.size), 0.5, [1]), new Float32Array(all.size)];
  const factors = new Map(all.named(padded));
  for (const [name, { data }] of some.named(values)) factors.get(name).data.set(data);

  async function logprobs(adapter, mergeAfterTokens = undefined) {
    const sampler = new BatchSampler(model, engineSettingsSchema.parse({}), adapter, {}, mergeAfterTokens);
    const [rollout] = await sampler.sample({ prompt: [1, 2, 3], count: 1, maxTokens: 12, temperature: 0, stop: [] });
    expect(model.prepacked.merged > 0).toBe(mergeAfterTokens !== undefined);
    await sampler.close();
    return rollout.logprobs;
  }
  // The merged one goes first, to show that it leaves the base weights as they were.
  const merged = await logprobs({ lora: some, values }, 4);
  const expected = await logprobs({ lora: all, values: padded });
  expect(relativeError(merged, expected)).toBeLessThan(1e-4);
  expect(relativeError(await logprobs({ lora: some, values }), expected)).toBeLessThan(1e-4);
});
