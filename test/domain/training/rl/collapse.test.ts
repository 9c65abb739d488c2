import fc from "fast-check";
import { expect, test } from "vitest";
import { collapseMonitor } from "../../../../src/app/training/rl/grpo.ts";
import { collapseSigns } from "../../../../src/domain/training/rl/collapse.ts";
import { replyMetrics } from "../../../../src/domain/training/rl/rollout-metrics.ts";
import { makeEpisode } from "../../../support/episodes.ts";

const STEPS = 30;
const STEADY = {
  "optim/entropy": 2,
  "env/all/ac_tokens_per_turn": 40,
  "replies/repetition": 0.05,
  "replies/frac_commonest": 0.1,
  kl_policy_base: 0.05,
};
const TERSE = { "optim/entropy": 0.02, "env/all/ac_tokens_per_turn": 2, kl_policy_base: 4 };

/** Each metric moves geometrically from one value to the other. */
function drift(from, to) {
  const start = { ...STEADY, ...from };
  const at = (step) => Object.entries(start).map(([name, a]) => [name, a * ((to[name] ?? a) / a) ** (step / STEPS)]);
  return Array.from({ length: STEPS }, (_, step) => Object.fromEntries(at(step)));
}

async function watched(steps, { from = 0, warnings = new Set() } = {}) {
  const watch = collapseMonitor({
    metricsAt: async (step) => steps[step],
    warn: async (warning) => void warnings.add(warning),
    retract: async (isStale) => void [...warnings].filter(isStale).map((warning) => warnings.delete(warning)),
  });
  for (let step = from; step < steps.length; step++) await watch(steps[step], step);
  return [...warnings];
}

test.each([
  [{ "optim/entropy": 0.1 }, /^Entropy is collapsing at step \d+: from 1\.\d\d to 0\.\d\d .*Lower learning_rate/],
  [{ "replies/repetition": 0.9 }, /^Replies are repeating themselves/],
  [{ "env/all/ac_tokens_per_turn": 2 }, /^Replies are shrinking/],
  [{ kl_policy_base: 4 }, /^KL to the reference is running away/],
])("a drift to %j warns once", async (to, warning) => {
  expect(await watched(drift({}, to))).toEqual([expect.stringMatching(warning)]);
});

test("noise of a quarter either way is no sign, and neither are missing metrics", () => {
  const noisy = fc.record(
    Object.fromEntries(
      Object.entries(STEADY).map(([name, v]) => [
        name,
        fc.option(fc.double({ min: 0.75 * v, max: 1.25 * v, noNaN: true })),
      ]),
    ),
  );
  const quiet = (steps) => collapseSigns(steps).size === 0;
  fc.assert(fc.property(fc.array(noisy, { minLength: 8, maxLength: STEPS }), quiet), { seed: 8 });
});

test.each(["env/all/reward/passed", "replies/frac_exact"])(
  "short, certain replies are healthy if %s says so",
  async (right) => {
    expect(await watched(drift({ [right]: 0.3 }, { ...TERSE, [right]: 0.9 }))).toEqual([]);
    expect(await watched(drift({ [right]: 0.95 }, TERSE))).toEqual([]);
    expect(await watched(drift({ [right]: 0.3 }, TERSE))).toHaveLength(3);
    const majorityLabel = drift({ [right]: 0.3, "replies/frac_commonest": 0.95 }, { ...TERSE, [right]: 0.7 });
    expect(await watched(majorityLabel)).toHaveLength(3);
  },
);

test("passing by repetition still warns", async () => {
  expect(await watched(drift({ "env/all/reward/passed": 1 }, { "replies/repetition": 0.9 }))).toHaveLength(1);
});

test("a run resumed at any step ends with the same warnings", async () => {
  const steps = drift({}, TERSE);
  const whole = await watched(steps);
  for (let from = 0; from < STEPS; from++) {
    const warnings = new Set(["Unrelated.", "Replies are shrinking at step 29: in a step that was lost."]);
    expect(await watched(steps, { from, warnings })).toEqual(["Unrelated.", ...whole]);
  }
});

test("reply metrics, worked by hand", () => {
  const episodes = [
    makeEpisode({ text: "Yes ", action: [1, 2, 1, 2, 1, 2, 1] }),
    makeEpisode({ text: "yes", action: [1, 2, 3], target: null }),
    makeEpisode({ text: "no", action: [4, 5] }),
    makeEpisode({ text: "\n", action: [9] }),
  ];
  expect(replyMetrics(episodes)).toEqual({
    "replies/repetition": 2 / 4 / 4,
    "replies/distinct_2": 4 / 9,
    "replies/frac_commonest": 2 / 4,
    "replies/frac_empty": 1 / 4,
    "replies/frac_exact": 1 / 3,
  });
});
