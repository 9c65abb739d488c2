import type { PreferencePair } from "../data/datasets/preferences.ts";
import { meanOf } from "../statistics/moments.ts";
import type { Datum, Logprobs } from "./datum.ts";
import type { TrainingMetrics } from "./metrics.ts";

/** A preference pair with the total logprob of each reply, under the policy and under the reference model. */
export interface ScoredPair {
  readonly data: PreferencePair<Datum>;
  readonly policy: PreferencePair<number>;
  readonly reference: PreferencePair<number>;
}

/** Flattens pairs into alternating chosen and rejected datums, which is the order in which a back end gets a batch. */
export function interleave(pairs: readonly PreferencePair<Datum>[]): Datum[] {
  return pairs.flatMap(({ chosen, rejected }) => [chosen, rejected]);
}

/** Sums each reply's token logprobs. `policy` and `reference` are in the order that `interleave` gives. */
export function scorePairs(
  pairs: readonly PreferencePair<Datum>[],
  policy: Logprobs,
  reference: Logprobs,
): ScoredPair[] {
  return pairs.map((data, i) => {
    const totals = (logprobs: Logprobs): PreferencePair<number> => ({
      chosen: replyLogprob(data.chosen, logprobs[2 * i]),
      rejected: replyLogprob(data.rejected, logprobs[2 * i + 1]),
    });
    return { data, policy: totals(policy), reference: totals(reference) };
  });
}

/**
 * Returns data whose cross-entropy has the same gradient as the DPO loss, at the weights that scored the pairs. The DPO
 * loss is the mean of -log sigmoid(margin), so its slope in each chosen token's logprob is -beta * sigmoid(-margin) /
 * pairs, and the opposite in each rejected token's. Cross-entropy's slope is minus the weight.
 */
export function linearSurrogate(pairs: readonly ScoredPair[], beta: number): Datum[] {
  return pairs.flatMap((pair) => {
    const pull = beta / (1 + Math.exp(marginOf(pair, beta))) / pairs.length;
    return [scaled(pair.data.chosen, pull), scaled(pair.data.rejected, -pull)];
  });
}

/** DPO's metrics, named as in tinker-cookbook, plus `likelihood_accuracy`, which ignores the reference model. */
export function dpoMetrics(pairs: readonly ScoredPair[], beta: number): TrainingMetrics {
  const mean = (measure: (pair: ScoredPair) => number | boolean): number | null => {
    const value = meanOf(pairs.map((pair) => Number(measure(pair))));
    return Number.isFinite(value) ? value : null;
  };
  return {
    dpo_loss: mean((pair) => softplus(-marginOf(pair, beta))),
    accuracy: mean((pair) => marginOf(pair, beta) > 0),
    margin: mean((pair) => marginOf(pair, beta)),
    chosen_reward: mean((pair) => rewardsOf(pair, beta).chosen),
    rejected_reward: mean((pair) => rewardsOf(pair, beta).rejected),
    likelihood_accuracy: mean(({ policy }) => policy.chosen > policy.rejected),
    chosen_nll: mean(({ policy, data }) => -policy.chosen / data.chosen.weights.filter(Boolean).length),
    num_pairs: pairs.length,
  };
}

function rewardsOf({ policy, reference }: ScoredPair, beta: number): PreferencePair<number> {
  return { chosen: beta * (policy.chosen - reference.chosen), rejected: beta * (policy.rejected - reference.rejected) };
}

function marginOf(pair: ScoredPair, beta: number): number {
  const { chosen, rejected } = rewardsOf(pair, beta);
  return chosen - rejected;
}

/** Sums a reply's logprobs. Positions with zero weight are skipped, because their logprobs may even be NaN. */
function replyLogprob({ weights }: Datum, logprobs: readonly number[] = []): number {
  return weights.reduce((sum, weight, at) => (weight === 0 ? sum : sum + (logprobs[at] ?? Number.NaN)), 0);
}

/** Sets every non-zero weight to `factor`, rounded to float32 because back ends hold weights in that type. */
function scaled(datum: Datum, factor: number): Datum {
  return { ...datum, weights: datum.weights.map((weight) => (weight === 0 ? 0 : Math.fround(factor))) };
}

/** log(1 + e^x), without overflow. */
function softplus(x: number): number {
  return Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)));
}
