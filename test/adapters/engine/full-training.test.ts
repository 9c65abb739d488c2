import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { SafetensorsModelWriter } from "../../../src/adapters/engine/export/safetensors-model-writer.ts";
import {
  newIndex,
  partsOf,
  readPart,
  storedWeights,
  writePart,
} from "../../../src/adapters/engine/weights/full-checkpoint.ts";
import { FullWeights } from "../../../src/adapters/engine/weights/full-weights.ts";
import { Safetensors, writeSafetensors } from "../../../src/adapters/engine/weights/safetensors.ts";
import { dot } from "../../../src/domain/analysis/nd-array.ts";
import { collect } from "../../../src/domain/page.ts";
import { fillUniform } from "../../../src/domain/random.ts";
import { ScratchEngine } from "../../support/engine.ts";
import { bareGpt2, TOKENS } from "../../support/export.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { ARCHITECTURES, datumOf, FIXTURES, fullTrainer, loadFixture, relativeError } from "./support.ts";

const DATA = [datumOf(TOKENS.slice(0, 12)), datumOf([...TOKENS.slice(0, 4), 9, 9, 30])];
const ADAM = { learningRate: 0.01, beta1: 0.9, beta2: 0.95, eps: 1e-8, weightDecay: 0, gradClipNorm: 0 };

const length = (vector) => Math.sqrt(dot(vector, vector));

test.each(ARCHITECTURES)("%s: the gradient of every weight is the slope of the loss", async (name) => {
  const trainer = fullTrainer(name);
  const { weights } = trainer.trained;
  const base = loadFixture(name).trainer();
  base.adapter.values.fill(0);
  expect((await trainer.forwardBackward(DATA)).loss).toBeCloseTo((await base.forward(DATA)).loss, 3);
  for (const tensor of weights.layout.tensors.keys()) {
    if (weights.layout.buffers.has(tensor)) continue;
    const [values, gradient] = [weights.view(tensor).data, weights.view(tensor, trainer.gradient).data];
    // The random half of the direction finds a missing term, and the gradient's half finds a wrong one.
    const random = fillUniform(new Float32Array(values.length), 1, [values.length]);
    const [ofRandom, ofGradient] = [length(random), length(gradient) || 1];
    const direction = random.map((value, i) => value / ofRandom / 2 + gradient[i] / ofGradient);
    const original = values.slice();
    const lossAt = async (distance) => {
      values.set(original.map((value, i) => value + distance * direction[i]));
      return (await trainer.forward(DATA)).loss;
    };
    const slope = ((await lossAt(0.003)) - (await lossAt(-0.003))) / 0.006;
    values.set(original);
    expect(Math.abs(dot(gradient, direction) - slope), tensor).toBeLessThan(0.01 * Math.abs(slope) + 0.005);
  }

  const recomputing = fullTrainer(name, { memory_gb: 0.001 });
  await recomputing.forwardBackward(DATA);
  expect(relativeError(recomputing.gradient, trainer.gradient)).toBeLessThan(1e-4);
});

test("weights that are cut into parts come back whole, whatever their order", async () => {
  const { weights } = fullTrainer("gpt2").trained;
  const index = newIndex(weights.layout, 0, 1000);
  index.tensors.reverse();
  const parts = partsOf(index, { optimizer: false });
  expect(parts).toHaveLength(Math.ceil(weights.layout.size / 1000));
  const files = new Map(parts.map((part) => [part.file, writePart(part, weights, weights.values)]));

  const copy = new FullWeights(weights.layout);
  for (const part of parts) readPart(part, files.get(part.file), copy, copy.values);
  expect(relativeError(copy.values, weights.values)).toBe(0);

  const reads = [];
  const stored = storedWeights(index, async (file) => reads.push(file) && files.get(file));
  for (const { name } of stored.tensors) {
    const pieces = await collect(stored.read(name));
    expect(
      relativeError(
        pieces.flatMap((piece) => [...piece]),
        weights.view(name).data,
      ),
    ).toBe(0);
  }
  expect(reads).toEqual([...files.keys()]);
});

const engine = new ScratchEngine({ threads: 1 });
afterAll(() => engine.close());

async function trained(source) {
  const trainer = await engine.openTrainer({ owner: "e001", model: { source }, start: { full: true } });
  await step(trainer);
  return trainer;
}

async function step(trainer) {
  await trainer.forwardBackward(DATA);
  await trainer.optimStep(ADAM);
}

test("a snapshot and a saved checkpoint keep their weights while training goes on", async () => {
  const model = { source: join(FIXTURES, "smollm2") };
  const trainer = await trained(model.source);
  const snapshot = await trainer.snapshot();
  const before = await snapshot.logprobs(TOKENS);
  const saved = await engine.openSampler({ model, ...(await trainer.save("same")) });
  await step(trainer);
  expect(await snapshot.logprobs(TOKENS)).toEqual(before);
  expect(await saved.logprobs(TOKENS)).toEqual(before);

  const [after] = (await trainer.forward([datumOf(TOKENS)])).logprobs;
  expect(relativeError(after, before)).toBeGreaterThan(0.01);
  const replaced = await engine.openSampler({ model, ...(await trainer.save("same")) });
  expect(await replaced.logprobs(TOKENS)).toEqual(after);

  const undisturbed = await trained(model.source);
  await step(undisturbed);
  expect((await undisturbed.forward([datumOf(TOKENS)])).logprobs).toEqual([after]);
});

/** The SmolLM2 fixture, with its tied output layer stored as well and a weight that the engine does not use. */
function withExtraTensors() {
  const folder = scratchFolder();
  const file = Safetensors.ofFile(join(FIXTURES, "smollm2/model.safetensors"));
  const tensors = new Map(file.names.map((name) => [name, file.read(name, file.layout(name).dims)]));
  for (const name of ["lm_head.weight", "vision.weight"]) tensors.set(name, tensors.get("model.embed_tokens.weight"));
  writeFileSync(join(folder, "model.safetensors"), writeSafetensors(tensors));
  writeFileSync(join(folder, "config.json"), readFileSync(join(FIXTURES, "smollm2/config.json")));
  return folder;
}

test.each([bareGpt2, withExtraTensors])(
  "an export has the trained weights under the base model's names",
  async (base) => {
    const [source, folder] = [base(), scratchFolder()];
    const trainer = await trained(source);
    const weights = await engine.fullWeights((await trainer.save("exported")).samplerPath);
    for (const { name, bytes } of new SafetensorsModelWriter().full(weights, source, "float32")) {
      writeFileSync(join(folder, name), Buffer.concat(await collect(bytes)));
    }
    const names = (at) => Safetensors.ofFile(join(at, "model.safetensors")).names.toSorted();
    expect(names(folder)).toEqual(names(source).filter((name) => name !== "lm_head.weight"));
    const exported = await engine.openSampler({ model: { source: folder } });
    const [logprobs] = (await trainer.forward([datumOf(TOKENS)])).logprobs;
    expect(relativeError(await exported.logprobs(TOKENS), logprobs)).toBeLessThan(1e-5);
  },
);
