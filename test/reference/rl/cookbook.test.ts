import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { groupAdvantages } from "../../../src/domain/training/rl/advantages.ts";
import { policyData, withKlPenalty } from "../../../src/domain/training/rl/policy-datum.ts";
import { cookbookPython } from "../support/cookbook.ts";

const tokens = fc.array(fc.nat(30), { minLength: 1, maxLength: 6 });
const turns = fc
  .array(fc.record({ added: tokens, action: tokens, keepsHistory: fc.boolean() }), { minLength: 1, maxLength: 4 })
  .map((drawn) => {
    let history = [];
    return drawn.map(({ added, action, keepsHistory }) => {
      const observation = [...(keepsHistory ? history : history.slice(0, -1)), ...added];
      history = [...observation, ...action];
      return { observation, action, logprobs: action.map((token) => -(token + 1) / 8) };
    });
  });
const group = fc.array(fc.record({ turns, reward: fc.constantFrom(0, 1, 0.3, -2.5) }), { minLength: 1, maxLength: 8 });
const batch = fc.record({
  groups: fc.array(group, { minLength: 1, maxLength: 4 }),
  coefficient: fc.constantFrom(0, 0.05, 1),
  discount: fc.constantFrom(0, 0.9),
});

test("datums, advantages and the KL penalty are the cookbook's on the same rollouts", async () => {
  const batches = fc.sample(batch, { seed: 1, numRuns: 200 });
  const theirs = await (await cookbookPython()).run(join(import.meta.dirname, "cookbook_datums.py"), batches);

  for (const [i, { groups, coefficient, discount }] of batches.entries()) {
    const plain = groups.flatMap((episodes) => {
      const advantages = groupAdvantages(episodes.map(({ reward }) => reward));
      return episodes.flatMap((episode, nth) => policyData(episode.turns, advantages[nth]));
    });
    const reference = plain.map(({ targets }) => targets.map((token, at) => -(token + at) / 16));
    const { data, kl } = withKlPenalty(plain, reference, { coefficient, discount, centred: true });

    expect(kl).toBeCloseTo(theirs[i].kl, 5);
    expect(data).toEqual(
      theirs[i].data.map(({ input, target_tokens, logprobs, mask, advantages }) => ({
        input,
        targets: target_tokens,
        sampledLogprobs: logprobs,
        mask,
        // With a discount, theirs spills onto tokens that the policy did not write. Ours stays 0 there, on purpose.
        weights: advantages.map((value, at) => expect.closeTo(discount > 0 && !mask[at] ? 0 : value, 4)),
      })),
    );
  }
});
