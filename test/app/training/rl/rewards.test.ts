import { expect, test } from "vitest";
import { ScorerLoader } from "../../../../src/app/scoring/scoring.ts";
import { openRewards } from "../../../../src/app/training/rl/rewards.ts";
import { makeEpisode } from "../../../support/episodes.ts";
import { offloader } from "../../../support/offloader.ts";

async function totals(rewards, group) {
  const run = { signal: new AbortController().signal, warn: async () => {}, retract: async () => {} };
  const [scored] = await (await openRewards({ rewards }, {}, run, new ScorerLoader({}, {}, {}, offloader))).score([
    group,
  ]);
  return scored.map(({ total, error }) => total ?? error);
}

test("an environment's reward is added to the others, and its silence beside a success is 0", async () => {
  const group = [
    { ...makeEpisode({ text: "yes" }), reward: 2 },
    makeEpisode(),
    { ...makeEpisode(), error: "It broke." },
  ];
  expect(await totals([], group)).toEqual([2, 0, "environment: It broke."]);
  expect(await totals(["exact"], group)).toEqual([3, 0, "environment: It broke."]);
});

test("a batch in which an environment rewards nobody earns 0, and is not a failure", async () => {
  expect(await totals([], [makeEpisode(), makeEpisode()])).toEqual([0, 0]);
  expect(await totals([{ type: "exact", weight: 0 }], [makeEpisode({ text: "yes" })])).toEqual([0]);
});
