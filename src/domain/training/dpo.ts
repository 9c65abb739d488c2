import type { PreferencePair } from "../data/datasets/preferences.ts";
import { meanOf } from "../statistics/moments.ts";
import type { Datum, Logprobs } from "./datum.ts";
import type { Metrics } from "./metrics.ts";

/** The logprob of each whole reply, under the model in training and under the one that it started as. */
export interface ScoredPair {
  readonly data: PreferencePair<Datum>;
  readonly policy: PreferencePair<number>;
  readonly reference: PreferencePair<number>;
}

/** Chosen and rejected by turns, which is how a batch goes to a back end. */
export function interleave(pairs: readonly PreferencePair<Datum>[]): Datum[] {
  return pairs.flatMap(({ chosen, rejected }) => [chosen, rejected]);
}

/** From the logprobs of the interleaved pairs under each model. */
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
 * Data whose cross-entropy has DPO's gradient at the weights that scored the pairs. The loss is the mean of
 * -log sigmoid(margin), so its slope in each chosen token's logprob is -beta * sigmoid(-margin) / pairs, and the
 * opposite in each rejected one's. Cross-entropy's slope is minus the weight.
 */
export function linearSurrogate(pairs: readonly ScoredPair[], beta: number): Datum[] {
  return pairs.flatMap((pair) => {
    const pull = beta / (1 + Math.exp(marginOf(pair, beta))) / pairs.length;
    return [scaled(pair.data.chosen, pull), scaled(pair.data.rejected, -pull)];
  });
}

/** Under tinker-cookbook's names, but for `likelihood_accuracy`, which does not depend on the reference. */
export function dpoMetrics(pairs: readonly ScoredPair[], beta: number): Metrics {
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

/** A logprob at a weight of zero may be anything, NaN included. */
function replyLogprob({ weights }: Datum, logprobs: readonly number[] = []): number {
  return weights.reduce((sum, weight, at) => (weight === 0 ? sum : sum + (logprobs[at] ?? Number.NaN)), 0);
}

/** To float32, in which back ends hold weights. */
function scaled(datum: Datum, factor: number): Datum {
  return { ...datum, weights: datum.weights.map((weight) => (weight === 0 ? 0 : Math.fround(factor))) };
}

/** log(1 + e^x), without overflow. */
function softplus(x: number): number {
  return Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)));
}
