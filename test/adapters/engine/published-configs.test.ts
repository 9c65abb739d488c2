/** The fixtures' configs are as the latest transformers writes them. Published models mostly use older keys. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readArchitecture } from "../../../src/adapters/engine/models/read-architecture.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { FIXTURES } from "./support.ts";

function changed(name, changes) {
  const config = JSON.parse(readFileSync(join(FIXTURES, name, "config.json"), "utf8"));
  Object.assign(config.text_config ?? config, changes);
  const folder = scratchFolder();
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  return readArchitecture(folder, name);
}

function facts({ shape, projections }) {
  const attention = shape.attention.map(({ rotary, ...layer }) => [layer, rotary?.frequencies, rotary?.magnitude?.(0)]);
  return [{ ...shape, attention }, projections];
}

test.each([
  [
    "gemma3",
    {
      layer_types: undefined,
      sliding_window_pattern: 2,
      rope_parameters: undefined,
      rope_theta: 1000,
      rope_local_base_freq: 50,
      rope_scaling: { rope_type: "linear", factor: 8 },
    },
  ],
  ["gemma4", { per_layer_config: undefined, global_head_dim: 16, num_global_key_value_heads: null }],
  ["gemma4_text", { per_layer_config: undefined, global_head_dim: 16, num_global_key_value_heads: 1 }],
  ["gemma4_text", { model_type: "gemma4_unified_text", hidden_size_per_layer_input: undefined }],
  ["granite4", { layer_types: ["attention", "attention"], rope_parameters: undefined, rope_scaling: null }],
  [
    "phi3",
    {
      rope_parameters: undefined,
      rope_theta: 500,
      partial_rotary_factor: 0.75,
      rope_scaling: { type: "su", short_factor: [1, 1.3, 2] },
    },
  ],
  ["smollm3", { layer_types: undefined, no_rope_layers: undefined }],
])("other keys for %s describe the same model", (name, changes) => {
  expect(facts(changed(name, changes))).toEqual(facts(changed(name, {})));
});

test("a model with LongRoPE reads only its original context", () => {
  expect(changed("phi3", {}).shape.contextLength).toBe(256);
});

test("Qwen's sliding window starts at max_window_layers, if it is switched on", () => {
  const windows = (use_sliding_window) =>
    changed("qwen2", {
      layer_types: undefined,
      use_sliding_window,
      sliding_window: 5,
      max_window_layers: 1,
    }).shape.attention.map(({ window }) => window);
  expect(windows(true)).toEqual([Infinity, 5]);
  expect(windows(false)).toEqual([Infinity, Infinity]);
});
