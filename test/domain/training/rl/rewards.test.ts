import fc from "fast-check";
import { expect, test } from "vitest";
import { answerOf } from "../../../../src/domain/training/rl/episode.ts";
import { rewardMetrics, sumRewards } from "../../../../src/domain/training/rl/rewards/episode-reward.ts";
import { likelihoodScores } from "../../../../src/domain/training/rl/rewards/likelihood-rewards.ts";
import { rewardOptionsOf, rewardSettingsSchema } from "../../../../src/domain/training/rl/rewards/reward-spec.ts";
import { validate } from "../../../../src/domain/validation.ts";
import { makeEpisode } from "../../../support/episodes.ts";

const VOCABULARY = 5;
const SEED = { seed: 8 };
const tokens = fc.array(fc.nat(VOCABULARY - 1), { minLength: 1, maxLength: 8 });

/** A model in which every earlier token matters, and so does its place. */
function probability(context, token) {
  const state = context.reduce((hash, each) => (hash * 7 + each + 1) % 101, 0);
  const odds = (each) => 1 + ((state * (each + 2)) % 13);
  return odds(token) / Array.from({ length: VOCABULARY }, (_, each) => odds(each)).reduce((a, b) => a + b);
}

function modelWith(answer, p = probability) {
  return {
    policy: async (data) =>
      data.map(({ input, targets, weights }) => {
        expect([targets.length, weights.length]).toEqual([input.length, input.length]);
        return targets.map((token, i) => (weights[i] ? Math.log(p(input.slice(0, i + 1), token)) : Number.NaN));
      }),
    base: async ({ action }) => action.map((token) => -token),
    answerTokens: () => answer,
  };
}

async function valuesOf(spec, groups, model) {
  const scores = await likelihoodScores(groups, rewardOptionsOf(spec), model);
  return groups.map((group) => group.map((episode) => scores.get(episode).value));
}

test("inverse_loss is the mean logprob of every token written, under the policy or the base", async () => {
  const first = makeEpisode({ action: [1, 2, 3], logprobs: [-0.5, -1, -3] });
  const twice = { ...first, turns: [...makeEpisode({ action: [10], logprobs: [-5.5] }).turns, ...first.turns] };
  expect(await valuesOf("inverse_loss", [[first, twice]], modelWith([]))).toEqual([[-1.5, -2.5]]);
  expect(await valuesOf({ type: "inverse_loss", under: "base" }, [[first, twice]], modelWith([]))).toEqual([[-2, -4]]);
});

test("answer_coverage, worked by hand", async () => {
  const model = modelWith([0, 1, 2, 3], (_, token) => [1 / 2, 1 / 8, 1 / 4, 1 / 4][token]);
  const replies = [2, 4, 6].map((length) => makeEpisode({ action: Array(length).fill(4) }));
  const [bits] = (await valuesOf("answer_coverage", [replies], model)).map((group) => group.map((v) => v / Math.LN2));
  // CE is 2 bits over the first two tokens and over all four. Half the answer costs one more; running on costs none.
  expect(bits).toEqual([-3, -2, -2].map((value) => expect.closeTo(value, 12)));
});

test("answer_coverage scores each answer token after the reply's own prefix, not the answer's", () =>
  fc.assert(
    fc.asyncProperty(tokens, tokens, tokens, async (observation, action, answer) => {
      const overlap = Math.min(action.length, answer.length);
      let likelihood = 1;
      for (let i = 0; i < overlap; i++) likelihood *= probability([...observation, ...action.slice(0, i)], answer[i]);
      const expected = Math.log(Math.min(1, action.length / answer.length) * likelihood ** (1 / overlap));
      const [[value]] = await valuesOf("answer_coverage", [[makeEpisode({ observation, action })]], modelWith(answer));
      expect(value).toBeCloseTo(expected, 10);
    }),
    SEED,
  ));

test.each(["inverse_loss", "answer_coverage"])("under %s an empty reply is last in its group, and finite", (type) => {
  const blank = fc.constantFrom("", " \n\t", "\u00a0", "<think>Hmm.</think>", "<think>cut off");
  const reply = fc.record({ action: tokens, logprob: fc.double({ min: -200, max: 0, noNaN: true }) });
  return fc.assert(
    fc.asyncProperty(blank, fc.array(reply, { maxLength: 5 }), tokens, async (text, replies, answer) => {
      const empty = () => makeEpisode({ text, action: [0], logprobs: [0] });
      const others = replies.map(({ action, logprob }) => makeEpisode({ action, logprobs: action.map(() => logprob) }));
      const [[last, ...rest], [alone]] = await valuesOf(type, [[empty(), ...others], [empty()]], modelWith(answer));
      expect(Number.isFinite(last)).toBe(true);
      for (const value of rest) expect(last).toBeLessThan(value);
      expect(alone).toBe(-20);
    }),
    SEED,
  );
});

test("only answer_coverage needs a target", async () => {
  const groups = [[makeEpisode({ target: null })]];
  expect(await valuesOf("answer_coverage", groups, modelWith([1]))).toEqual([[null]]);
  expect(await valuesOf("inverse_loss", groups, modelWith([1]))).toEqual([[-1]]);
});

test("a scorer sees the answer, and neither form of reasoning", () => {
  const parts = [
    { type: "thinking", thinking: "yes" },
    { type: "text", text: "no" },
  ];
  for (const text of ["<think>yes</think>no", parts]) {
    expect(answerOf(makeEpisode({ text }))).toMatchObject({
      input: [{ role: "user" }],
      output: "no",
      targets: ["yes"],
    });
  }
});

const part = (name, value, weight = 1, pass = null) => ({ name, value, weight, pass });

test("parts are summed by weight, and a penalty has no say in passing", () => {
  const reward = sumRewards([part("a", 1, 2, 1), part("b", 0, -1, 1), part("c", -3, 0.5), part("d", null, 0)]);
  expect(reward).toEqual({ total: 0.5, parts: { a: 1, b: 0, c: -3, d: null }, passed: true, error: null });
});

test("a total is finite as a float32, or else null with a reason", () =>
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.option(fc.double()), fc.integer({ min: -3, max: 3 }))), (given) => {
      const { total, parts, error } = sumRewards(given.map(([value, weight], i) => part(`r${i}`, value, weight)));
      expect(total === null ? error.length > 0 : Number.isFinite(Math.fround(total))).toBe(true);
      if (given.some(([value, weight]) => weight !== 0 && !Number.isFinite(value))) expect(total).toBeNull();
      for (const value of Object.values(parts)) expect(value === null || Number.isFinite(value)).toBe(true);
    }),
    SEED,
  ));

test("a failed reward is counted, and stays out of the means", () => {
  const rewards = [1, 0, Number.NaN, Number.POSITIVE_INFINITY].map((value) => sumRewards([part("a", value, 2, 1)]));
  expect(rewards[2].error).toBe("a: It gave NaN.");
  expect(rewardMetrics(rewards)).toEqual({
    "env/all/reward/total": 1,
    "env/all/reward/failed": 2,
    "env/all/reward/passed": 0.5,
    "env/all/reward/a": 0.5,
  });
});

test.each([
  [[{ type: "inverse_los" }], /rewards\[0\]\.type.*inverse_loss/],
  [[{ type: "exact", wieght: 2 }], /rewards\[0\]\.wieght: unknown key.*weight/],
  [["rubric"], /rubric needs options/],
  [[{ type: "rubric", model: "judge", weight: 2 }], /rewards\[0\]\.prompt: say what to judge/],
  [["exact", { type: "exact", weight: 2 }], /list each reward once/],
  [[{ type: "exact", name: "total" }], /these names are taken/],
])("%j is refused", (rewards, message) => {
  expect(() => validate(rewardSettingsSchema, { rewards }, "invalid_spec")).toThrow(message);
});
