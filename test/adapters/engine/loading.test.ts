import { createHash } from "node:crypto";
import { cpSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tinyModelFiles } from "../../../src/adapters/engine/builtin-tiny.ts";
import { refuseIfAdapterTooLarge, refuseIfTooLarge } from "../../../src/adapters/engine/memory.ts";
import { readArchitecture } from "../../../src/adapters/engine/models/read-architecture.ts";
import { readAdapter } from "../../../src/adapters/engine/weights/checkpoint.ts";
import { writeSafetensors } from "../../../src/adapters/engine/weights/safetensors.ts";
import { engineSettingsSchema } from "../../../src/domain/models/engine-settings.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { datumOf, FIXTURES, loadFixture } from "./support.ts";

function copyWithConfig(changes) {
  const root = scratchFolder();
  const folder = join(root, "model");
  cpSync(join(FIXTURES, "qwen2"), folder, { recursive: true });
  const config = JSON.parse(readFileSync(join(folder, "config.json"), "utf8"));
  writeFileSync(join(folder, "config.json"), JSON.stringify({ ...config, ...changes }));
  return { root, folder };
}

test.each([
  [{ model_type: "mamba", architectures: ["MambaForCausalLM"] }, /mamba, MambaForCausalLM.*llama, mistral/],
  [{ rope_parameters: { rope_type: "dynamic" } }, /rope_parameters.rope_type/],
  [{ model_type: "qwen3_moe" }, /mixture of experts \(qwen3_moe\)/],
  [{ model_type: "gemma4", text_config: { model_type: "gemma4_text", enable_moe_block: true } }, /mixture of experts/],
  [{ model_type: "granitemoehybrid", layer_types: ["attention", "mamba"] }, /Mamba layers/],
  [
    { model_type: "gemma3", text_config: { model_type: "gemma3_text", use_bidirectional_attention: true } },
    /cannot write/,
  ],
  [{ use_sliding_window: true, layer_types: ["full_attention"] }, /layer_types: needs one entry for each/],
  [{ quantization_config: { bits: 4 } }, /quantized/],
])("a model with %o is refused by name", (changes, reason) => {
  expect(() => readArchitecture(copyWithConfig(changes).folder, "some/model")).toThrow(reason);
});

test("transformers 4's way to write rope scaling gives the same frequencies", () => {
  const { rope_theta, ...rope_scaling } = JSON.parse(
    readFileSync(join(FIXTURES, "llama3/config.json")),
  ).rope_parameters;
  const { folder } = copyWithConfig({ rope_parameters: undefined, rope_theta, rope_scaling });
  const { shape } = loadFixture("llama3").model.architecture;
  expect(readArchitecture(folder, "old").shape.attention).toEqual(shape.attention);
});

test("weights that disagree with the config are refused, with the tensor's name", async () => {
  const { root } = copyWithConfig({ vocab_size: 50 });
  const pass = loadFixture("model", root)
    .trainer()
    .forward([datumOf([1, 2])]);
  await expect(pass).rejects.toThrow(/lm_head.weight has shape \[48,16\] instead of \[50,16\]/);
});

test("a truncated weights file is refused", () => {
  const { root, folder } = copyWithConfig({});
  truncateSync(join(folder, "model.safetensors"), 9000);
  expect(() => loadFixture("model", root)).toThrow(/cut short/);
});

test("a model that cannot fit is refused with its size and the alternative", () => {
  const { folder } = copyWithConfig({ hidden_size: 4096, intermediate_size: 14336, num_hidden_layers: 32 });
  const check = (memory_gb) => () =>
    refuseIfTooLarge(readArchitecture(folder, "big"), "big", engineSettingsSchema.parse({ memory_gb }));
  expect(check(16)).toThrow(/5\.6\d billion parameters.*16\.00 GB.*tinker/);
  expect(check(64)).not.toThrow();
});

test("so is an adapter that cannot", () => {
  const { architecture } = loadFixture("qwen2").model;
  const check = (parameters) => () =>
    refuseIfAdapterTooLarge(architecture, parameters, engineSettingsSchema.parse({ memory_gb: 2 }));
  expect(check(300e6)).toThrow(/300 million parameters.*engine.memory_gb.*lora_rank/);
  expect(check(5e6)).not.toThrow();
});

test("a checkpoint from a later release is refused", () => {
  const { lora, values } = loadFixture("gpt2").trainer().adapter;
  const files = { "adapter_model.safetensors": writeSafetensors(lora.named(values), { tunesmith_format: "2" }) };
  expect(() => readAdapter(lora, files)).toThrow(/format 2.*Upgrade/);
});

test("the weights of builtin/tiny stay as they are, since stored adapters rest on them", () => {
  expect(createHash("sha256").update(tinyModelFiles()["model.safetensors"]).digest("hex")).toBe(
    "93d4d3a1d0c831293bccf01aab52ffdb9d8ba3afaae50ba7cad2c518d398f6c8",
  );
});
