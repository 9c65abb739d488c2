import { expect, onTestFinished, test } from "vitest";
import { ScorerLoader } from "../../../../src/app/scoring/scoring.ts";
import { openLikelihoodReward, openScorerReward } from "../../../../src/app/training/rl/rewards.ts";
import { rewardOptionsOf } from "../../../../src/domain/training/rl/rewards/reward-spec.ts";
import { ScratchEngine } from "../../../support/engine.ts";
import { makeEpisode } from "../../../support/episodes.ts";
import { inPlace, offloader } from "../../../support/offloader.ts";

const ADAM = { learningRate: 0.05, beta1: 0.9, beta2: 0.95, eps: 1e-8, weightDecay: 0, gradClipNorm: 0 };
const LORA = { rank: 4, alpha: 32, seed: 0, trainAttention: true, trainMlp: true, trainUnembed: false };

test("on the engine, the rewards equal logprobs asked for one token at a time", async () => {
  const backend = new ScratchEngine({ threads: 1 });
  onTestFinished(() => backend.close());
  const base = { source: "builtin/tiny", revision: "main" };
  const trainer = await backend.openTrainer({ owner: "e001", model: base, start: { lora: LORA } });
  await trainer.forwardBackward([{ input: [1, 2], targets: [2, 7], weights: [0, 1] }]);
  await trainer.optimStep(ADAM);
  const [policy, frozen] = [await trainer.snapshot(), await backend.openSampler({ model: base })];

  const renderer = { supervisedExample: () => ({ tokens: [1, 2, 7, 8, 9], weights: [0, 0, 1, 1, 1] }) };
  const episode = makeEpisode({ observation: [1, 2], action: [3, 4] });
  async function reward(spec) {
    const source = openLikelihoodReward(rewardOptionsOf(spec), inPlace({ backend, pinned: { base }, renderer }), {});
    const scores = await source.score([[episode]], trainer);
    await source.close();
    return scores.get(episode).value;
  }
  const last = async (sampler, ...tokens) => (await sampler.logprobs(tokens)).at(-1);

  expect(await last(policy, 1, 2, 3)).not.toBeCloseTo(await last(frozen, 1, 2, 3), 1);
  const underBase = ((await last(frozen, 1, 2, 3)) + (await last(frozen, 1, 2, 3, 4))) / 2;
  expect(await reward({ type: "inverse_loss", under: "base" })).toBeCloseTo(underBase, 3);
  const covered = ((await last(policy, 1, 2, 7)) + (await last(policy, 1, 2, 3, 8))) / 2;
  expect(await reward("answer_coverage")).toBeCloseTo(Math.log(2 / 3) + covered, 3);
});

test("a scorer that throws costs one rollout its reward, but a cancel gets through", async () => {
  const cancel = new AbortController();
  async function grade({ output }) {
    if (output === "cancel") cancel.abort(new Error("Cancelled."));
    if (output === "fine") return { score: 1 };
    throw new RangeError("Too deep.");
  }
  const tools = new ScorerLoader({}, {}, { open: () => ({ grade }) }, offloader);
  const source = await openScorerReward({ type: "command", command: "mine" }, {}, { signal: cancel.signal }, tools);
  const group = [makeEpisode({ text: "fine" }), makeEpisode({ text: "odd" })];
  const scores = await source.score([group]);
  expect(group.map((episode) => scores.get(episode))).toEqual([
    { value: 1 },
    { value: null, reason: "It threw: Too deep." },
  ]);
  await expect(source.score([[makeEpisode({ text: "cancel" })]])).rejects.toThrow("Cancelled.");
});
