import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Datum } from "../../domain/training/datum.ts";
import { type Loss, totalLoss } from "../../domain/training/loss.ts";
import type { Backend, TrainerRequest } from "../../ports/backend.ts";
import type { Sampler } from "../../ports/sampler.ts";
import type { Trainer } from "../../ports/trainer.ts";
import { present } from "./fixtures.ts";

const model = { source: "builtin/tiny" };
const lora = { rank: 8, alpha: 32, seed: 0, trainAttention: true, trainMlp: true, trainUnembed: false };
const adam = { learningRate: 3e-3, beta1: 0.9, beta2: 0.95, eps: 1e-8, weightDecay: 0, gradClipNorm: 0 };

const bytes = (text: string): number[] => [...Buffer.from(text)];

function example(prompt: string, reply: string): Datum {
  const tokens = bytes(prompt + reply);
  const weights = tokens.slice(1).map((_, i) => Number(i + 1 >= prompt.length));
  return { input: tokens.slice(0, -1), targets: tokens.slice(1), weights };
}

const [sky, grass] = [example("sky: ", "blue."), example("grass: ", "green.")];
const data = [sky, grass];
const greedy = { prompt: bytes("sky: "), count: 1, maxTokens: 12, temperature: 0, stop: [] };

/** Trainer and Sampler, as any back end that serves `builtin/tiny` must give them. */
export function backendContract(
  name: string,
  open: () => Backend | Promise<Backend>,
  { exportsAdapters = true } = {},
): void {
  describe(`${name} as a Backend`, () => {
    let backend: Backend;
    let taught: Sampler;
    let owners = 0;
    const openTrainer = (start: TrainerRequest["start"] = { lora }) =>
      backend.openTrainer({ owner: `e${++owners}`, model, start });

    async function train(trainer: Trainer, steps: number): Promise<number[]> {
      const passes = [];
      // Not awaited one by one: calls must take effect in order regardless.
      for (let step = 0; step < steps; step++) passes.push(trainer.forwardBackward(data), trainer.optimStep(adam));
      return (await Promise.all(passes)).flatMap((pass) => ("loss" in pass ? pass.loss : []));
    }

    beforeAll(async () => {
      backend = await open();
      const trainer = await openTrainer();
      await train(trainer, 30);
      taught = await backend.openSampler({ model, samplerPath: (await trainer.save("taught")).samplerPath });
      await trainer.close();
    });
    afterAll(() => backend.close());

    test("knows the model's context length", async () => {
      expect(await backend.describe(model)).toEqual({ contextLength: 4096 });
    });

    test("the loss is the weighted sum of the logprobs, and a forward pass leaves no gradient", async () => {
      const trainer = await openTrainer();
      const { loss, logprobs } = await trainer.forward(data);
      const terms = data.flatMap(({ weights }, i) => weights.map((weight, at) => -weight * present(logprobs[i]?.[at])));
      expect(loss).toBeCloseTo(
        terms.reduce((a, b) => a + b),
        3,
      );
      expect(loss).toBeGreaterThan(1);
      expect((await trainer.optimStep(adam)).gradNorm).toBe(0);
    });

    test("gradients add up across calls, and a step clears them", async () => {
      const trainer = await openTrainer();
      const normAfter = async (...batches: Datum[][]) => {
        for (const batch of batches) await trainer.forwardBackward(batch);
        return present((await trainer.optimStep({ ...adam, learningRate: 0 })).gradNorm);
      };
      const whole = await normAfter(data);
      expect((await normAfter([sky], [grass])) / whole).toBeCloseTo(1, 4);
      expect((await normAfter(data, data)) / whole).toBeCloseTo(2, 4);
    });

    test("training resumes exactly from a checkpoint, and differently without its optimizer", async () => {
      const trainer = await openTrainer();
      await train(trainer, 3);
      const [{ statePath }, unbroken] = await Promise.all([trainer.save("middle"), train(trainer, 3)]);

      expect(await train(await openTrainer({ statePath, optimizer: true }), 3)).toEqual(unbroken);
      const restarted = await train(await openTrainer({ statePath, optimizer: false }), 3);
      expect(restarted[0]).toBe(unbroken[0]);
      expect(restarted[1]).not.toBe(unbroken[1]);
    });

    test.each<Loss>([
      { name: "importance_sampling" },
      { name: "ppo", clipLow: 0.9, clipHigh: 1.1 },
      { name: "cispo", clipLow: 0.5, clipHigh: 1.1 },
      { name: "dro", beta: 0.3 },
    ])("$name gives its own value from every position's logprob, and a step favours the targets", async (loss) => {
      const trainer = await openTrainer({ lora: { ...lora, trainUnembed: true } });
      const { logprobs } = await trainer.forward(data, { everyPosition: true });
      expect(logprobs.flat().every((logprob) => logprob < 0)).toBe(true);
      const rollouts = data.map((datum, i) => ({
        ...datum,
        sampledLogprobs: present(logprobs[i]).map((logprob, at) => logprob + present([0.3, 0, -0.3][at % 3])),
      }));

      const before = await trainer.forwardBackward(rollouts, { loss });
      expect(before.loss).toBeCloseTo(totalLoss(loss, rollouts, logprobs), 3);
      await trainer.optimStep({ ...adam, learningRate: 1e-6 });
      const scoredAgain = await trainer.forward(data);
      expect(scoredAgain.loss).toBeLessThan(totalLoss({ name: "cross_entropy" }, data, logprobs));
    });

    test("a snapshot scores a text as the trainer did then, whatever is trained afterwards", async () => {
      const trainer = await openTrainer();
      await train(trainer, 2);
      const [{ logprobs }, snapshot] = await Promise.all([
        trainer.forward([sky], { everyPosition: true }),
        trainer.snapshot(),
        train(trainer, 2),
      ]);
      expect(await snapshot.logprobs(bytes("sky: blue."))).toEqual(
        present(logprobs[0]).map((p) => expect.closeTo(p, 4)),
      );
    });

    test.runIf(exportsAdapters)("a checkpoint can be had as a PEFT adapter, the output layer's included", async () => {
      const trainer = await openTrainer({ lora: { ...lora, trainUnembed: true } });
      const files = await backend.adapterFiles((await trainer.save("whole")).samplerPath);
      expect(JSON.parse(Buffer.from(present(files["adapter_config.json"])).toString())).toMatchObject({
        r: 8,
        lora_alpha: 32,
      });
      expect(
        Buffer.from(present(files["adapter_model.safetensors"])).includes("base_model.model.lm_head.lora_B.weight"),
      ).toBe(true);
    });

    test("a token outside the vocabulary is refused", async () => {
      const pass = (await openTrainer()).forwardBackward([{ input: [1], targets: [999], weights: [1] }]);
      await expect(pass).rejects.toThrow(/999/);
      await expect(taught.sample({ ...greedy, prompt: [999] })).rejects.toThrow(/999/);
    });

    test.each([
      [bytes("."), "blue.", "stop"],
      [["lu", "never"], "blu", "stop"],
    ])("a checkpoint says what it was taught, up to and including the stop %j", async (stop, text, stopReason) => {
      expect(await taught.sample({ ...greedy, stop })).toMatchObject([{ tokens: bytes(text), stopReason }]);
    });

    test("a reply ends at the token limit", async () => {
      const rollouts = await taught.sample({ ...greedy, maxTokens: 2 });
      expect(rollouts).toMatchObject([{ tokens: bytes("bl"), stopReason: "length" }]);
    });

    test("the base model's sampler and a fresh trainer agree on logprobs", async () => {
      const [rollout] = await (await backend.openSampler({ model })).sample(greedy);
      const { tokens, logprobs } = present(rollout);
      const all = [...greedy.prompt, ...tokens];
      const datum = { input: all.slice(0, -1), targets: all.slice(1), weights: all.slice(1).fill(1) };
      const [scored] = (await (await openTrainer()).forward([datum])).logprobs;
      expect(scored?.slice(-12)).toEqual(logprobs.map((logprob) => expect.closeTo(logprob, 4)));
    });

    test("texts scored together get what each would alone, from the position asked for", async () => {
      const sampler = await backend.openSampler({ model });
      const texts = ["sky: blue.", "sky: grey", "sea", "sky: blue."].map(bytes);
      const starts = [5, 1, 3, 9];
      const score = () => Promise.all(texts.map((text, i) => sampler.logprobs(text, undefined, starts[i])));
      const together = await score();
      expect(together.map(({ length }) => length)).toEqual([5, 8, 0, 1]);
      for (const [i, text] of texts.entries()) {
        const alone = (await sampler.logprobs(text)).slice(present(starts[i]) - 1);
        expect(together[i]).toEqual(alone.map((logprob) => expect.closeTo(logprob, 4)));
      }
    });

    test("a text that is refused or aborted does not fail those scored with it", async () => {
      const sampler = await backend.openSampler({ model });
      const abort = new AbortController();
      const calls = [sampler.logprobs([1, 1e6]), sampler.logprobs([1, 2], abort.signal), sampler.logprobs([1, 2, 3])];
      abort.abort(new Error("Enough."));
      expect(await Promise.allSettled(calls)).toMatchObject([
        { reason: { code: "invalid_request" } },
        { reason: { message: "Enough." } },
        { value: { length: 2 } },
      ]);
    });

    test("a seed repeats its rollouts, which differ from each other and from another seed's", async () => {
      const sampler = await backend.openSampler({ model });
      const draw = async (seed: number) =>
        (await sampler.sample({ ...greedy, count: 3, temperature: 1, seed })).map(({ tokens }) => tokens.join());
      const [first, again, other] = await Promise.all([draw(1), draw(1), draw(2)]);
      expect(again).toEqual(first);
      expect(new Set([...first, ...other]).size).toBe(6);
    });

    test("an aborted request rejects with the reason, and its neighbours carry on", async () => {
      const controller = new AbortController();
      const doomed = taught.sample({ ...greedy, maxTokens: 4000 }, controller.signal);
      const neighbour = taught.sample({ ...greedy, maxTokens: 4 });
      controller.abort(new Error("enough"));
      await expect(doomed).rejects.toThrow("enough");
      expect((await neighbour)[0]?.tokens).toEqual(bytes("blue"));
    });
  });
}
