import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { FolderTokenizerLoader } from "../../../src/adapters/tokenizers/folder-tokenizer-loader.ts";
import {
  expectPeftGreedyTokens,
  expectPeftLogprobsAndGradients,
  expectTorchLosses,
} from "../../adapters/engine/parity.ts";
import { ARCHITECTURES, datumOf, loadFixture, relativeError } from "../../adapters/engine/support.ts";
import { ScratchEngine } from "../../support/engine.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { pythonEnv, TORCH } from "../support/python.ts";

const python = await pythonEnv("transformers", [TORCH, "transformers==5.27.1", "peft==0.22.0"]);

test("every architecture and loss matches the installed transformers and PEFT", async () => {
  const folder = scratchFolder();
  const names = await python.run(join(import.meta.dirname, "make_fixtures.py"), folder);
  expect(names.toSorted()).toEqual(ARCHITECTURES);
  for (const name of names) {
    await expectPeftLogprobsAndGradients(loadFixture(name, folder));
    await expectPeftGreedyTokens(loadFixture(name, folder));
  }
  const losses = scratchFolder();
  await python.run(join(import.meta.dirname, "make_loss_fixtures.py"), {
    model: join(folder, "smollm2"),
    folder: losses,
  });
  await expectTorchLosses(loadFixture("smollm2", folder), losses);
});

test.each(["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"])(
  "%s trains as under PEFT",
  async (source) => {
    const engine = new ScratchEngine({ precision: "fp32" });
    onTestFinished(() => engine.close());
    const model = { source };
    const { path } = await engine.hub.fetch(model, "weights");
    const { tokenizer, eosIds: stop } = await new FolderTokenizerLoader().load(path);

    const sum = (n) => {
      const [a, b] = [(n * 37) % 90, (n * n) % 70];
      const [question, answer] = [`Q: What is ${a} plus ${b}?\nA:`, ` It is ${a + b}.`].map((text) =>
        tokenizer.encode(text),
      );
      const weights = [...question.slice(1).map(() => 0), ...answer.map(() => 1 / answer.length)];
      return datumOf([...question, ...answer], weights);
    };
    const batches = Array.from({ length: 20 }, (_, step) => [0, 1, 2].map((i) => sum(3 * step + i)));
    const adam = { learningRate: 2e-4, beta1: 0.9, beta2: 0.95, eps: 1e-8, weightDecay: 0.01, gradClipNorm: 1 };
    const lora = { rank: 16, alpha: 32, seed: 0, trainAttention: true, trainMlp: true, trainUnembed: false };

    const trainer = await engine.openTrainer({ owner: "e001", model, start: { lora } });
    const first = await trainer.save("first");
    const [losses, norms] = [[], []];
    for (const batch of batches) {
      losses.push((await trainer.forwardBackward(batch)).loss);
      norms.push((await trainer.optimStep(adam)).gradNorm);
    }
    const last = await trainer.save("last");
    const { logprobs } = await trainer.forward(batches[0]);
    const scored = batches[0].flatMap(({ weights }, i) => logprobs[i].filter((_, at) => weights[at] !== 0));

    const prompts = ["The three longest rivers are", "Q: What is 5 plus 9?\nA:"].map((text) => tokenizer.encode(text));
    const maxTokens = 32;
    const greedy = async (samplerPath) => {
      const sampler = await engine.openSampler({ model, samplerPath });
      const rollouts = prompts.map((prompt) => sampler.sample({ prompt, count: 1, maxTokens, temperature: 0, stop }));
      return (await Promise.all(rollouts)).map(([{ tokens }]) => tokens);
    };

    const peft = await python.run(join(import.meta.dirname, "peft_twin.py"), {
      model: path,
      first: join(engine.folder, first.samplerPath),
      last: join(engine.folder, last.samplerPath),
      rate: adam.learningRate,
      ...{ batches, prompts, maxTokens, stop },
    });
    const errors = {
      loss: Math.max(...losses.map((loss, step) => Math.abs(loss - peft.losses[step]))),
      gradNorm: relativeError(norms, peft.norms),
      logprobs: relativeError(scored, peft.logprobs),
    };
    console.log(source, errors);
    expect(losses.at(-1)).toBeLessThan(losses[0] / 2);
    expect(errors.loss).toBeLessThan(1e-3);
    expect(errors.gradNorm).toBeLessThan(1e-3);
    expect(errors.logprobs).toBeLessThan(1e-4);
    expect(await greedy(undefined)).toEqual(peft.base);
    expect(await greedy(last.samplerPath)).toEqual(peft.tuned);
  },
);
