import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ModelInspector } from "../../../src/adapters/engine/inspection/model-inspector.ts";
import { readArchitecture } from "../../../src/adapters/engine/models/read-architecture.ts";
import { ResidentModel } from "../../../src/adapters/engine/resident-model.ts";
import { BatchSampler } from "../../../src/adapters/engine/sampling/batch-sampler.ts";
import { AdapterTrainer } from "../../../src/adapters/engine/training/adapter-trainer.ts";
import { FullTrainer } from "../../../src/adapters/engine/training/full-trainer.ts";
import { BaseWeights } from "../../../src/adapters/engine/weights/base-weights.ts";
import { readAdapter, readLoraConfig } from "../../../src/adapters/engine/weights/checkpoint.ts";
import { FullWeights, weightLayout } from "../../../src/adapters/engine/weights/full-weights.ts";
import { engineSettingsSchema } from "../../../src/domain/models/engine-settings.ts";

export const FIXTURES = join(import.meta.dirname, "../../fixtures/architectures");
export const ARCHITECTURES = readdirSync(FIXTURES);
export const GPU_ARCHITECTURES = ARCHITECTURES.filter((name) => name !== "qwen3_5");

/** A fixture's model and random adapter in this process, with what PEFT computed for them. */
export function loadFixture(name, root = FIXTURES, base = {}) {
  const folder = join(root, name);
  const files = Object.fromEntries(readdirSync(folder).map((file) => [file, readFileSync(join(folder, file))]));
  const model = new ResidentModel(
    readArchitecture(folder, name),
    folder,
    engineSettingsSchema.parse({ threads: 1, ...base }),
  );
  const lora = model.lora(readLoraConfig(model.architecture, files));
  const adapter = readAdapter(lora, files);
  return {
    model,
    expected: JSON.parse(files["expected.json"].toString()),
    gradient: readAdapter(lora, { "adapter_model.safetensors": files["gradients.safetensors"] }).values,
    trainer: (settings = {}) => new AdapterTrainer(model, engineSettingsSchema.parse(settings), adapter),
    inspector: (settings = {}) => new ModelInspector(model, engineSettingsSchema.parse(settings), adapter),
    sampler: (settings = {}, mergeAfterTokens = undefined) =>
      new BatchSampler(
        model,
        engineSettingsSchema.parse(settings),
        adapter,
        {
          detokenize: async (tokens) => tokens.join(" "),
          vocabulary: undefined,
        },
        mergeAfterTokens,
      ),
  };
}

/** A trainer of all a fixture's weights, in this process. */
export function fullTrainer(name, settings = {}, root = FIXTURES) {
  const folder = join(root, name);
  const architecture = readArchitecture(folder, name);
  const weights = new FullWeights(weightLayout(architecture));
  weights.copyFrom(new BaseWeights(folder, "fp32"));
  const parsed = engineSettingsSchema.parse({ threads: 1, ...settings });
  return new FullTrainer({ model: new ResidentModel(architecture, weights, parsed), weights }, parsed);
}

/** |actual - expected| / |expected| in the Euclidean norm. */
export function relativeError(actual, expected) {
  if (actual.length !== expected.length) return Number.POSITIVE_INFINITY;
  let [difference, size] = [0, 0];
  for (let i = 0; i < expected.length; i++) {
    difference += (actual[i] - expected[i]) ** 2;
    size += expected[i] ** 2;
  }
  return Math.sqrt(difference / size);
}

export function datumOf(tokens, weights = tokens.slice(1).map(() => 1)) {
  return { input: tokens.slice(0, -1), targets: tokens.slice(1), weights };
}
