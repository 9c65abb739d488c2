import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { weightBytes } from "../../../src/adapters/engine/memory.ts";
import { readArchitecture } from "../../../src/adapters/engine/models/read-architecture.ts";
import { slotLength } from "../../../src/adapters/engine/sampling/batch-sampler.ts";
import { componentsOf } from "../../../src/domain/analysis/circuits/components.ts";
import { engineSettingsSchema } from "../../../src/domain/models/engine-settings.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { FIXTURES, loadFixture, relativeError } from "./support.ts";

const CONFIG = JSON.parse(readFileSync(join(FIXTURES, "qwen3_5/config.json"), "utf8"));

function architectureOf(config) {
  const folder = scratchFolder();
  cpSync(join(FIXTURES, "qwen3_5"), folder, { recursive: true });
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  return readArchitecture(folder, "some/model");
}

test("a text-only config in the shape of the 0.8B model has its 752 million weights, and keys in six layers", () => {
  const architecture = architectureOf({
    ...{ model_type: "qwen3_5_text", hidden_size: 1024, intermediate_size: 3584, num_hidden_layers: 24 },
    ...{ num_attention_heads: 8, num_key_value_heads: 2, linear_num_value_heads: 16, tie_word_embeddings: true },
  });
  expect(architecture.projections[0].modules[0].name).toBe("model.layers.0.linear_attn.in_proj_qkv");
  expect(architecture.shape.attention[3].rotary.frequencies).toHaveLength(32);
  expect(weightBytes(architecture, engineSettingsSchema.parse({ memory_gb: 64 })) / 4 / 752e6).toBeCloseTo(1, 2);
  expect(slotLength(architecture.shape, 101) - slotLength(architecture.shape, 100)).toBe(6 * 2 * 2 * 256);
  expect(slotLength(architecture.shape, 0)).toBeGreaterThan(18 * 16 * 128 * 128);
});

test.each([
  [{ model_type: "qwen3_5_moe", text_config: { model_type: "qwen3_5_moe_text" } }, /mixture of experts/],
  [{ model_type: "qwen3_5_moe_text" }, /mixture of experts/],
  [{ ...CONFIG.text_config, linear_num_value_heads: 3 }, /linear_num_value_heads: must be a multiple/],
  [{ ...CONFIG.text_config, layer_types: ["linear_attention"] }, /layer_types/],
])("a config that cannot run is refused (%#)", (config, reason) => {
  expect(() => architectureOf(config)).toThrow(reason);
});

test("a GPU is refused, with what to do instead", () => {
  expect(() => loadFixture("qwen3_5", FIXTURES, { device: "webgpu" })).toThrow(/Set engine.device to "cpu"/);
});

test("an analysis sees each delta net as one component", () => {
  const components = componentsOf(loadFixture("qwen3_5").inspector().structure);
  expect(components.slice(0, 3).map(({ name }) => name)).toEqual(["L0DELTA", "L0MLP", "L1H0"]);
});

test("prompts that resume from cached states give the logprobs of transformers", async () => {
  const { sampler, expected } = loadFixture("qwen3_5");
  const subject = sampler({ pack_tokens: 100 });
  const [long, , , , longBranch, shortBranch] = expected.data;
  // In turn these are new, continue a prompt, part from one, start where two parted, repeat one, and lie inside one.
  const prompts = [
    [long, 30],
    [long, 130],
    [longBranch, 135],
    [shortBranch, 102],
    [long, 130],
    [long, 90],
  ];
  for (const [{ input, targets, logprobs }, length] of prompts) {
    const request = {
      prompt: input.slice(0, length),
      count: 1,
      maxTokens: 1,
      temperature: 0,
      stop: [],
      topLogprobs: 48,
    };
    const [{ topLogprobs }] = await subject.sample(request);
    const { logprob } = topLogprobs[0].find(({ token }) => token === targets[length - 1]);
    expect(relativeError([logprob], [logprobs[length - 1]])).toBeLessThan(1e-4);
  }
});
