import { afterAll, beforeEach, expect, test } from "vitest";
import { ScratchEngine } from "../../support/engine.ts";
import { TOKENS, trainBriefly, writeGguf } from "../../support/export.ts";
import { randomModel } from "../../support/random-model.ts";
import { llamaPrograms, withLlamaServer } from "../support/llama-cpp.ts";

const engine = new ScratchEngine({ threads: 1, precision: "fp32" });
afterAll(() => engine.close());
beforeEach(async ({ skip }) => skip(!(await llamaPrograms()), "llama.cpp is installed with micromamba"));

const layers = (...types) => ({ num_hidden_layers: types.length, layer_types: types });
const [FULL, LINEAR] = ["full_attention", "linear_attention"];
const YARN = { rope_type: "yarn", rope_theta: 100, factor: 4, original_max_position_embeddings: 64 };
const gemma4Heads = { per_layer_config: null, global_head_dim: 32, num_global_key_value_heads: 1 };

/** Each fixture's config, changed where llama.cpp fixes what it varies. */
const MODELS = [
  ["Llama, tied", "smollm2", {}],
  [
    "Llama with biases, and rows that fill no block",
    "smollm2",
    { attention_bias: true, mlp_bias: true, intermediate_size: 40 },
  ],
  ["Llama 3", "llama3", { head_dim: 32 }],
  ["Mistral", "mistral", { sliding_window: 64 }],
  [
    "Ministral 3",
    "mistral3",
    {
      rope_parameters: {
        ...YARN,
        original_max_position_embeddings: 8,
        beta_fast: 1,
        beta_slow: 0.2,
        mscale: 1,
        mscale_all_dim: 1,
        llama_4_scaling_beta: 0.3,
      },
    },
  ],
  ["SmolLM3", "smollm3", { ...layers(FULL, FULL, FULL, FULL), no_rope_layers: [1, 1, 1, 0] }],
  ["Granite", "granite", {}],
  ["Granite 4", "granite4", { shared_intermediate_size: 64 }],
  ["Granite 4 with no rotary embedding", "granite4", { position_embedding_type: "nope" }],
  ["Qwen2", "qwen2", {}],
  ["Qwen3", "qwen3", { head_dim: 32 }],
  ["Qwen3 with YaRN", "qwen3", { rope_parameters: YARN }],
  [
    "Qwen3.5",
    "qwen3_5",
    {
      ...layers(LINEAR, FULL, LINEAR, FULL),
      linear_key_head_dim: 32,
      linear_value_head_dim: 32,
      linear_num_value_heads: 6,
      rms_norm_eps: 1e-6,
    },
  ],
  ["Phi-3 with LongRoPE", "phi3", { head_dim: 8, num_attention_heads: 8, num_key_value_heads: 2 }],
  ["Phi-4", "phi3", { rope_parameters: null, sliding_window: null }],
  ["Gemma 3", "gemma3", {}],
  ["Gemma 4 with shared keys", "gemma4", { ...gemma4Heads, vocab_size_per_layer_input: 264 }],
  ["Gemma 4 with values from keys", "gemma4_text", { ...gemma4Heads, final_logit_softcapping: null }],
  ["LFM2", "lfm2", { conv_bias: false }],
  ["GPT-2", "gpt2", { n_embd: 64 }],
];

/** llama.cpp's logprob of each of TOKENS after the first. Its cache is in float16 unless it is told otherwise. */
function logprobsIn(gguf) {
  return withLlamaServer(gguf, ["-ctk", "f32", "-ctv", "f32", "--flash-attn", "off"], async (post) => {
    const logprobs = [];
    for (let at = 1; at < TOKENS.length; at++) {
      // The next token is forced, as the server reports nothing for a token that is part of a character.
      const forced = { logit_bias: [[65, 1000]], temperature: 0, cache_prompt: false };
      const reply = await post("/completion", { prompt: TOKENS.slice(0, at), n_predict: 1, n_probs: 264, ...forced });
      logprobs.push(reply.completion_probabilities[0].top_logprobs.find(({ id }) => id === TOKENS[at]).logprob);
    }
    return logprobs;
  });
}

const largestGap = (a, b) => Math.max(...a.map((value, i) => Math.abs(value - b[i])));

test.each(MODELS)("llama.cpp gives our logprobs for %s", async (label, fixture, changes) => {
  const source = randomModel(fixture, changes);
  const untrained = (await trainBriefly(engine, source, {}, 0)).logprobs;
  const { files, logprobs } = await trainBriefly(engine, source, { trainUnembed: !label.includes("tied") }, 2);
  const gaps = { untrained: largestGap(logprobs, untrained) };
  for (const dtype of ["float32", "float16", "q8_0"]) {
    gaps[dtype] = largestGap(logprobs, await logprobsIn(await writeGguf(source, { adapter: files }, dtype)));
  }
  console.log(
    label,
    JSON.stringify(gaps, (_, value) => (typeof value === "number" ? value.toPrecision(2) : value)),
  );
  expect(gaps.untrained).toBeGreaterThan(1);
  // llama.cpp looks GELU up in a table of float16.
  expect(gaps.float32).toBeLessThan(/^(gemma|gpt2)/.test(fixture) ? 1e-2 : 1e-4);
  expect(gaps.float16).toBeLessThan(0.03);
  expect(gaps.q8_0).toBeLessThan(0.5);
});
