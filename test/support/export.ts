import { copyFileSync, statSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { StreamingGgufWriter } from "../../src/adapters/engine/export/gguf/streaming-gguf-writer.ts";
import { Safetensors, writeSafetensors } from "../../src/adapters/engine/weights/safetensors.ts";
import { ggufVocabulary } from "../../src/domain/serving/export/gguf/vocabulary.ts";
import { datumOf, FIXTURES } from "../adapters/engine/support.ts";
import { scratchFolder } from "./scratch-folder.ts";

/** Within the smallest fixture's vocabulary. */
export const TOKENS = Array.from({ length: 24 }, (_, i) => (7 * i * i + 3) % 48);

const LORA = { rank: 4, alpha: 12, seed: 0, trainAttention: true, trainMlp: true, trainUnembed: false };
const ADAM = { learningRate: 0.01, beta1: 0.9, beta2: 0.95, eps: 1e-8, weightDecay: 0, gradClipNorm: 0 };

/** An adapter that has learned something of TOKENS, and their logprobs under it. */
export async function trainBriefly(backend, source, lora = {}, steps = 4) {
  const start = { lora: { ...LORA, ...lora } };
  const trainer = await backend.openTrainer({ owner: "e001", model: { source }, start });
  for (let step = 0; step < steps; step++) {
    await trainer.forwardBackward([datumOf(TOKENS)]);
    await trainer.optimStep(ADAM);
  }
  const [logprobs] = (await trainer.forward([datumOf(TOKENS)])).logprobs;
  const files = await backend.adapterFiles((await trainer.save("brief")).samplerPath);
  await trainer.close();
  return { files, logprobs };
}

/** Of TOKENS, under a model by itself: a fresh adapter changes nothing. */
export async function logprobsOf(backend, source) {
  return (await trainBriefly(backend, source, {}, 0)).logprobs;
}

/** The GPT-2 fixture as OpenAI's own is stored, without `transformer.` before each name. */
export function bareGpt2() {
  const folder = scratchFolder();
  const file = Safetensors.ofFile(join(FIXTURES, "gpt2/model.safetensors"));
  const bare = file.names.map((name) => [name.replace("transformer.", ""), file.read(name, file.layout(name).dims)]);
  writeFileSync(join(folder, "model.safetensors"), writeSafetensors(bare));
  copyFileSync(join(FIXTURES, "gpt2/config.json"), join(folder, "config.json"));
  return folder;
}

/** Writes a checkpoint's weights and its tokenizer, with no chat settings, and returns the GGUF file's path. */
export async function writeGguf(baseFolder, weights, dtype) {
  const writer = new StreamingGgufWriter();
  const { architecture, vocabularySize, tokenizerJson } = await writer.describe(baseFolder);
  const metadata = [ggufVocabulary({ architecture, size: vocabularySize }, tokenizerJson)];
  const { size, bytes } = writer.file({ name: "model.gguf", weights, baseFolder, dtype, metadata });
  const path = join(scratchFolder(), "model.gguf");
  await writeFile(path, bytes);
  expect(statSync(path).size).toBe(size);
  return path;
}
