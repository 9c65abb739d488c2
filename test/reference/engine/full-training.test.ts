import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { SafetensorsModelWriter } from "../../../src/adapters/engine/export/safetensors-model-writer.ts";
import { Safetensors } from "../../../src/adapters/engine/weights/safetensors.ts";
import { storedNames } from "../../../src/adapters/engine/weights/stored-names.ts";
import { FolderTokenizerLoader } from "../../../src/adapters/tokenizers/folder-tokenizer-loader.ts";
import { ARCHITECTURES, datumOf, FIXTURES, fullTrainer, relativeError } from "../../adapters/engine/support.ts";
import { ScratchEngine } from "../../support/engine.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { pythonEnv, TORCH } from "../support/python.ts";

const python = await pythonEnv("transformers", [TORCH, "transformers==5.27.1", "peft==0.22.0"]);

test("every weight of every architecture gets PyTorch's gradient", async () => {
  const out = scratchFolder();
  await python.run(join(import.meta.dirname, "full_gradients.py"), { fixtures: FIXTURES, names: ARCHITECTURES, out });
  const worst = {};
  for (const name of ARCHITECTURES) {
    const trainer = fullTrainer(name);
    const { weights } = trainer.trained;
    await trainer.forwardBackward(JSON.parse(readFileSync(join(FIXTURES, name, "expected.json"), "utf8")).data);

    const file = Safetensors.ofFile(join(out, name, "gradients.safetensors"));
    const theirs = new Set(file.names);
    for (const [tensor, { dims }] of weights.layout.tensors) {
      if (weights.layout.buffers.has(tensor)) continue;
      const stored = storedNames(tensor).find((candidate) => theirs.delete(candidate));
      expect(stored, `${name}: PyTorch does not train ${tensor}`).toBeDefined();
      const error = relativeError(weights.view(tensor, trainer.gradient).data, file.read(stored, dims).data);
      expect.soft(error, `${name}: ${tensor}`).toBeLessThan(1e-4);
      worst[name] = Math.max(worst[name] ?? 0, error);
    }
    expect.soft([...theirs], `${name}: only PyTorch trains these`).toEqual([]);
  }
  console.log(worst);
});

test("SmolLM2-135M-Instruct trains as in PyTorch, and transformers loads its export", async () => {
  const engine = new ScratchEngine();
  onTestFinished(() => engine.close());
  const model = { source: "HuggingFaceTB/SmolLM2-135M-Instruct" };
  const { path } = await engine.hub.fetch(model, "weights");
  const { tokenizer } = await new FolderTokenizerLoader().load(path);

  const sum = (n) => {
    const [a, b] = [(n * 37) % 90, (n * n) % 70];
    const [question, answer] = [`Q: What is ${a} plus ${b}?\nA:`, ` It is ${a + b}.`].map((text) =>
      tokenizer.encode(text),
    );
    const weights = [...question.slice(1).map(() => 0), ...answer.map(() => 1 / answer.length)];
    return datumOf([...question, ...answer], weights);
  };
  const batches = Array.from({ length: 20 }, (_, step) => [0, 1, 2].map((i) => sum(3 * step + i)));
  const adam = { learningRate: 1e-4, beta1: 0.9, beta2: 0.95, eps: 1e-8, weightDecay: 0.01, gradClipNorm: 1 };

  const trainer = await engine.openTrainer({ owner: "e001", model, start: { full: true } });
  const [losses, norms] = [[], []];
  for (const batch of batches) {
    losses.push((await trainer.forwardBackward(batch)).loss);
    norms.push((await trainer.optimStep(adam)).gradNorm);
  }
  const { logprobs } = await trainer.forward(batches[0]);
  const scored = batches[0].flatMap(({ weights }, i) => logprobs[i].filter((_, at) => weights[at] !== 0));
  const weights = await engine.fullWeights((await trainer.save("last")).samplerPath);
  await trainer.close();
  const exported = scratchFolder();
  for (const { name, bytes } of new SafetensorsModelWriter().full(weights, path, "float32")) {
    await writeFile(join(exported, name), bytes);
  }

  const job = { model: path, exported, batches, rate: adam.learningRate };
  const torch = await python.run(join(import.meta.dirname, "full_twin.py"), job);
  const errors = {
    loss: Math.max(...losses.map((loss, step) => Math.abs(loss - torch.losses[step]))),
    gradNorm: relativeError(norms, torch.norms),
    logprobs: relativeError(scored, torch.logprobs),
  };
  console.log(errors, [losses[0], losses.at(-1)]);
  expect(losses.at(-1)).toBeLessThan(losses[0] / 2);
  expect(errors.loss).toBeLessThan(1e-3);
  expect(errors.gradNorm).toBeLessThan(1e-3);
  expect(errors.logprobs).toBeLessThan(1e-4);
});
