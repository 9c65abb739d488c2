import { cpSync, readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { SafetensorsModelWriter } from "../../../src/adapters/engine/export/safetensors-model-writer.ts";
import { peftPath } from "../../../src/domain/models/peft-adapter.ts";
import { ARCHITECTURES, datumOf, FIXTURES } from "../../adapters/engine/support.ts";
import { ScratchEngine } from "../../support/engine.ts";
import { TOKENS } from "../../support/export.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { pythonEnv, TORCH } from "../support/python.ts";

const python = await pythonEnv("transformers", [TORCH, "transformers==5.27.1", "peft==0.22.0"]);
const OFFLINE = { HF_HUB_OFFLINE: "1" };
const ADAM = { learningRate: 0, beta1: 0.9, beta2: 0.95, eps: 1e-8, weightDecay: 0, gradClipNorm: 0 };

const ALL = { r: 4, lora_alpha: 8, target_modules: "all-linear" };
const PATTERNS = {
  rank_pattern: { q_proj: 7, "layers.1.mlp.up_proj": 1, "^model.layers.0.self_attn.[kv]_proj": 2 },
  alpha_pattern: { "mlp\\..*": 3, q_proj: 20 },
};
const VARIANTS = [
  ...ARCHITECTURES.map((name) => ({ name, config: ALL })),
  { name: "gemma3", config: { target_modules: ["q_proj", "v_proj"] } },
  { name: "qwen3_5", config: ALL, loader: "AutoModelForImageTextToText" },
  { name: "phi3", config: { target_modules: ["qkv_proj", "gate_up_proj"] } },
  { name: "gpt2", config: { target_modules: ["c_attn", "lm_head"] } },
  { name: "llama3", config: {} },
  { name: "llama3", config: { target_modules: ["k_proj", "up_proj"], layers_to_transform: [1] } },
  { name: "llama3", config: { target_modules: ["o_proj"], layers_to_transform: 0, layers_pattern: "layers" } },
  { name: "llama3", config: { target_modules: ".*\\.0\\.mlp\\.(gate|down)_proj" } },
  { name: "llama3", config: { ...ALL, exclude_modules: ["v_proj"] } },
  { name: "llama3", config: { ...ALL, use_rslora: true } },
  { name: "llama3", config: { ...ALL, ...PATTERNS } },
  { name: "llama3", config: { ...ALL, ...PATTERNS, use_rslora: true } },
  { name: "llama3", config: { ...ALL, init_lora_weights: "gaussian" }, dtype: "bfloat16" },
  { name: "llama3", config: ALL, dtype: "float16" },
  ...["llama3", "smollm2", "qwen2", "gemma3"].map((name) => ({
    name,
    config: { target_modules: ["lm_head", "v_proj"] },
  })),
];

function withFolders(variant) {
  const base = join(scratchFolder(), variant.name);
  cpSync(join(FIXTURES, variant.name), base, { recursive: true, filter: (path) => !path.includes("adapter_") });
  const { model_type, text_config } = JSON.parse(readFileSync(join(base, "config.json"), "utf8"));
  const loader = text_config && model_type !== "qwen3_5" ? "AutoModelForImageTextToText" : undefined;
  return { loader, ...variant, base, modelType: model_type, adapter: scratchFolder(), label: JSON.stringify(variant) };
}

function largestGap(actual, expected) {
  expect(actual).toHaveLength(expected.length);
  return Math.max(...expected.map((value, i) => Math.abs(value - actual[i])));
}

async function opened(cases) {
  const engine = new ScratchEngine({ precision: "fp32" });
  onTestFinished(() => engine.close());
  const theirs = await python.run(join(import.meta.dirname, "variants.py"), { tokens: TOKENS, cases }, OFFLINE);
  async function pathOf({ adapter: source, base }) {
    const { revision } = await engine.hub.fetch({ source }, "adapter");
    return peftPath({ source, revision, base: { source: base } });
  }
  return { engine, theirs, pathOf };
}

test("adapters that PEFT saved give its logprobs and gradients, and do so again once exported", async () => {
  const cases = VARIANTS.map(withFolders);
  const { engine, theirs, pathOf } = await opened(cases);
  const writer = new SafetensorsModelWriter();
  const [gaps, exported] = [[], []];
  for (const [i, each] of cases.entries()) {
    const { label, base, modelType, config } = each;
    const [model, samplerPath] = [{ source: base }, await pathOf(each)];
    expect(largestGap(theirs[i].base, theirs[i].logprobs), label).toBeGreaterThan(0.01);
    const sampler = await engine.openSampler({ model, samplerPath });
    gaps.push(largestGap(await sampler.logprobs(TOKENS), theirs[i].logprobs));
    expect.soft(gaps.at(-1), label).toBeLessThan(1e-4);
    await sampler.close();

    const start = { statePath: samplerPath, optimizer: false };
    const trainer = await engine.openTrainer({ owner: "e001", model, start });
    await trainer.forwardBackward([datumOf(TOKENS)]);
    const { gradNorm } = await trainer.optimStep(ADAM);
    // A module's own scale is multiplied into its B, which rescales that matrix's gradient.
    if (!config.alpha_pattern) expect.soft(gradNorm / theirs[i].gradient_norm, label).toBeCloseTo(1, 3);
    const files = await engine.adapterFiles((await trainer.save("same")).samplerPath);
    await trainer.close();

    const adapter = scratchFolder();
    for (const { name, bytes } of writer.adapter(files, { name: "base", modelType }, "float32")) {
      await writeFile(join(adapter, name), bytes);
    }
    exported.push({ model: base, adapter, tokens: TOKENS });
  }
  console.log(`${cases.length} adapters, largest gap`, Math.max(...gaps));
  const again = await python.run(join(import.meta.dirname, "../export/load_export.py"), exported, OFFLINE);
  for (const [i, { logprobs }] of again.entries()) {
    expect.soft(largestGap(logprobs, theirs[i].logprobs), cases[i].label).toBeLessThan(1e-4);
  }
});

test("variants that PEFT saved, and that compute something else, are refused", async () => {
  const refused = {
    DoRA: { use_dora: true },
    modules_to_save: { modules_to_save: ["norm"] },
    lora_bias: { lora_bias: true },
    pissa: { init_lora_weights: "pissa" },
    olora: { init_lora_weights: "olora" },
    trainable_token_indices: { trainable_token_indices: [1, 2] },
    lora_embedding: { target_modules: ["lm_head"], ensure_weight_tying: true },
    "embedding table": { target_modules: ["embed_tokens", "q_proj"] },
  };
  const cases = Object.values(refused).map((config) => withFolders({ name: "smollm2", config: { r: 2, ...config } }));
  const { engine, pathOf } = await opened(cases);
  for (const [i, cause] of Object.keys(refused).entries()) {
    await expect(engine.adapterFiles(await pathOf(cases[i]))).rejects.toThrow(cause);
  }
});
