import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SafetensorsModelWriter } from "../../../src/adapters/engine/export/safetensors-model-writer.ts";
import { weightBytes } from "../../../src/adapters/engine/memory.ts";
import { lfm2 } from "../../../src/adapters/engine/models/lfm2.ts";
import { slotLength } from "../../../src/adapters/engine/sampling/batch-sampler.ts";
import { writeSafetensors } from "../../../src/adapters/engine/weights/safetensors.ts";
import { engineSettingsSchema } from "../../../src/domain/models/engine-settings.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { FIXTURES, loadFixture } from "./support.ts";

const ATTENDING = [2, 5, 8, 10, 12, 14];
const SIZES = {
  ...{ vocab_size: 65536, hidden_size: 2048, num_hidden_layers: 16 },
  ...{ num_attention_heads: 32, num_key_value_heads: 8, max_position_embeddings: 128_000 },
};
/** The 1.2B model, as each generation of transformers spells it. */
const OLD = { ...SIZES, block_ff_dim: 12288, full_attn_idxs: ATTENDING, rope_theta: 1e6, tie_embedding: true };
const NEW = {
  ...SIZES,
  intermediate_size: 12288,
  layer_types: Array.from({ length: 16 }, (_, layer) => (ATTENDING.includes(layer) ? "full_attention" : "conv")),
  rope_parameters: { rope_type: "default", rope_theta: 1e6 },
};

test("old and new spellings of a config give one model", () => {
  const facts = ({ shape, projections, unembed }) => [shape, projections, unembed];
  expect(facts(lfm2(OLD))).toEqual(facts(lfm2(NEW)));
  expect(lfm2({ ...NEW, tie_embedding: false }).unembed.tiedTo).toBeUndefined();
});

test.each([
  [{ intermediate_size: 6656 }, 4608],
  [{ intermediate_size: 1, block_ff_dim: 6656 }, 4608],
  [{ intermediate_size: 6656, block_ffn_dim_multiplier: 1.5 }, 6656],
  [{ intermediate_size: 6656, block_ffn_dim_multiplier: null }, 4437],
  [{ intermediate_size: 6000, block_auto_adjust_ff_dim: false }, 6000],
])("%o gives an MLP of width %i", (changes, width) => {
  expect(lfm2({ ...NEW, ...changes }).projections.at(-1).inputWidth).toBe(width);
});

test.each([[["conv"]], [Array(16).fill("sliding_attention")]])("layer_types that do not fit are refused", (types) => {
  expect(() => lfm2({ ...NEW, layer_types: types })).toThrow(/layer_types/);
});

test("memory is planned for the published 1.17 billion parameters, and for keys in six layers only", () => {
  const architecture = lfm2(NEW);
  expect(weightBytes(architecture, engineSettingsSchema.parse({})) / 4 / 1_170_340_608).toBeCloseTo(1, 3);
  expect(slotLength(architecture.shape, 101) - slotLength(architecture.shape, 100)).toBe(6 * 2 * 8 * 64);
});

test("merging an adapter on the output layer unties a config that has the old spelling", async () => {
  const folder = scratchFolder();
  cpSync(join(FIXTURES, "lfm2"), folder, { recursive: true });
  const config = JSON.parse(readFileSync(join(folder, "config.json"), "utf8"));
  writeFileSync(join(folder, "config.json"), JSON.stringify({ ...config, tie_embedding: true }));
  const lora = loadFixture("lfm2").model.lora({ rank: 2, alpha: 6, roles: ["unembed"] });
  const adapter = {
    "adapter_config.json": readFileSync(join(folder, "adapter_config.json")),
    "adapter_model.safetensors": writeSafetensors(lora.named(lora.initialValues(0))),
  };

  const { bytes } = new SafetensorsModelWriter()
    .merged(adapter, folder, "float32")
    .find(({ name }) => name === "config.json");
  const pieces = [];
  for await (const piece of bytes) pieces.push(piece);
  expect(lfm2(JSON.parse(Buffer.concat(pieces).toString())).unembed.tiedTo).toBeUndefined();
});
