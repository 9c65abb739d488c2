/** What the benchmarks that drive the engine directly have in common. */
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tinyModelFiles } from "../src/adapters/engine/builtin-tiny.ts";
import { Pcg64 } from "../src/domain/random.ts";
import { ScratchEngine } from "../test/support/engine.ts";
import { torchPeer } from "./inputs.ts";

export const ADAM = { learningRate: 1e-4, beta1: 0.9, beta2: 0.95, eps: 1e-8, weightDecay: 0, gradClipNorm: 0 };

const SHAPES = {
  "SmolLM2-135M": {
    model_type: "llama",
    ...{ vocab_size: 49152, hidden_size: 576, intermediate_size: 1536, num_hidden_layers: 30 },
    ...{ num_attention_heads: 9, num_key_value_heads: 3, max_position_embeddings: 8192, tie_word_embeddings: true },
  },
  "Qwen3-0.6B": {
    model_type: "qwen3",
    ...{ vocab_size: 151936, hidden_size: 1024, intermediate_size: 3072, num_hidden_layers: 28, head_dim: 128 },
    ...{ num_attention_heads: 16, num_key_value_heads: 8, max_position_embeddings: 40960, tie_word_embeddings: true },
  },
  "Qwen3-4B": {
    model_type: "qwen3",
    ...{ vocab_size: 151936, hidden_size: 2560, intermediate_size: 9728, num_hidden_layers: 36, head_dim: 128 },
    ...{ num_attention_heads: 32, num_key_value_heads: 8, max_position_embeddings: 40960, tie_word_embeddings: true },
  },
};

/** A folder with random weights in a real model's shape, made on first use. */
export async function randomModel(shape: keyof typeof SHAPES) {
  const folder = join(import.meta.dirname, "../.cache/models", shape);
  if (!existsSync(join(folder, "tokenizer.json"))) {
    await torchPeer("random_model.py", { folder, config: SHAPES[shape] }, "any");
    writeFileSync(join(folder, "tokenizer.json"), tinyModelFiles()["tokenizer.json"]);
  }
  return folder;
}

export async function withEngine(settings: object, use) {
  const engine = new ScratchEngine(settings);
  try {
    return await use(engine);
  } finally {
    await engine.close();
  }
}

export function freshTrainer(engine, source: string) {
  const lora = { rank: 16, alpha: 32, seed: 0, trainAttention: true, trainMlp: true, trainUnembed: false };
  return engine.openTrainer({ owner: "bench", model: { source }, start: { lora } });
}

export function randomTokens(length: number, ...seed: number[]) {
  const random = new Pcg64(seed);
  return Array.from({ length }, () => random.upTo(40_000));
}

/** One step with a loss on every token. */
export async function step(trainer, batch: number[][]) {
  const data = batch.map((all) => ({ input: all.slice(0, -1), targets: all.slice(1), weights: all.slice(1).fill(1) }));
  await trainer.forwardBackward(data);
  await trainer.optimStep(ADAM);
}

export async function secondsFor(work: () => Promise<unknown>) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}
