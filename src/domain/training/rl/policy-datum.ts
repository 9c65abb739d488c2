import { sharedPrefixLength } from "../../chat/tokens.ts";
import { meanOf } from "../../statistics/moments.ts";
import type { Datum, Logprobs } from "../datum.ts";
import type { EpisodeTurn } from "./episode.ts";

/** A datum whose weights are advantages. */
export interface PolicyDatum extends Datum {
  readonly sampledLogprobs: readonly number[];
  /** 1 where the policy wrote the target, and 0 where it was given it. */
  readonly mask: readonly number[];
}

/**
 * Turns share a datum while each observation extends the tokens so far. A format that rewrites its history, as by
 * dropping earlier reasoning, starts a new one, so that every action is trained in the context that it was sampled in.
 */
export function policyData(
  turns: readonly Omit<EpisodeTurn, "reply" | "stopReason">[],
  advantage: number,
): PolicyDatum[] {
  const sequences: { tokens: number[]; logprobs: number[]; mask: number[] }[] = [];
  for (const { observation, action, logprobs } of turns) {
    let open = sequences.at(-1);
    if (!open || sharedPrefixLength(open.tokens, observation) < open.tokens.length) {
      open = { tokens: [], logprobs: [], mask: [] };
      sequences.push(open);
    }
    const given = observation.slice(open.tokens.length).fill(0);
    open.tokens = observation.concat(action);
    open.logprobs = open.logprobs.concat(given, logprobs);
    open.mask = open.mask.concat(given, action.slice().fill(1));
  }
  return sequences.map(({ tokens, logprobs, mask }) => ({
    input: tokens.slice(0, -1),
    targets: tokens.slice(1),
    weights: mask.slice(1).map((written) => (written ? advantage : 0)),
    sampledLogprobs: logprobs.slice(1),
    mask: mask.slice(1),
  }));
}

/** Asks another model for the logprobs of just the tokens that the policy wrote. */
export function actionsOnly({ input, targets, mask }: PolicyDatum): Datum {
  return { input, targets, weights: mask };
}

export interface KlPenalty {
  readonly coefficient: number;
  /** Above 0, a token also answers for those after it, each by this factor less. */
  readonly discount: number;
  /** Subtracts the batch's mean, as a baseline. */
  readonly centred: boolean;
}

/**
 * Lowers each written token's advantage by how much likelier the policy found it than the `other` model does.
 * `kl` is the mean of that gap, which estimates KL(policy || other) per token.
 */
export function withKlPenalty(
  data: readonly PolicyDatum[],
  other: Logprobs,
  { coefficient, discount, centred }: KlPenalty,
): { data: PolicyDatum[]; kl: number } {
  const kl = meanOf(logprobGaps(data, other));
  const baseline = centred ? kl : 0;
  const penalised = data.map((datum, row) => {
    const weights = [...datum.weights];
    let future = 0;
    for (let at = weights.length - 1; at >= 0; at--) {
      future *= discount;
      // The cookbook lets the discounted sum spill onto the prompt, and so trains on tokens that the policy never chose.
      if (!datum.mask[at]) continue;
      future += coefficient * (baseline - gapAt(datum, other[row], at));
      weights[at] = (weights[at] ?? 0) + future;
    }
    return { ...datum, weights };
  });
  return { data: penalised, kl };
}

/** The sampler's logprob minus the other's, for every token that the policy wrote. */
export function logprobGaps(data: readonly PolicyDatum[], other: Logprobs): number[] {
  return data.flatMap((datum, row) =>
    datum.mask.flatMap((written, at) => (written ? gapAt(datum, other[row], at) : [])),
  );
}

function gapAt({ sampledLogprobs }: PolicyDatum, other: readonly number[] | undefined, at: number): number {
  return (sampledLogprobs[at] ?? Number.NaN) - (other?.[at] ?? Number.NaN);
}

/** Up to `count` contiguous parts, of which the first take the remainder. */
export function substeps<T>(data: readonly T[], count: number): T[][] {
  const parts = Math.min(count, data.length);
  const edge = (part: number): number => part * Math.floor(data.length / parts) + Math.min(part, data.length % parts);
  return Array.from({ length: parts }, (_, part) => data.slice(edge(part), edge(part + 1)));
}
