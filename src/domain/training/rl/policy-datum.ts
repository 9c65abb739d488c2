import { sharedPrefixLength } from "../../chat/tokens.ts";
import { meanOf } from "../../statistics/moments.ts";
import type { Datum, Logprobs } from "../datum.ts";
import type { EpisodeTurn } from "./episode.ts";

/** A datum whose weights are advantages. */
export interface PolicyDatum extends Datum {
  readonly sampledLogprobs: readonly number[];
  /** 1 where the policy sampled the target token, and 0 where the token was part of the prompt. */
  readonly mask: readonly number[];
}

/**
 * Converts an episode's turns into datums. Turns share a datum as long as each observation extends the tokens so far.
 * If the chat format rewrites its history, for example by dropping earlier reasoning, a new datum starts, so that every
 * action is trained in the context in which it was sampled.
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

/** Returns a datum for asking another model for the logprobs of only the tokens that the policy sampled. */
export function actionsOnly({ input, targets, mask }: PolicyDatum): Datum {
  return { input, targets, weights: mask };
}

export interface KlPenalty {
  readonly coefficient: number;
  /** Above 0, a token's penalty includes the penalties of later tokens, discounted by this factor for each position. */
  readonly discount: number;
  /** Whether to subtract the batch's mean KL as a baseline. */
  readonly centred: boolean;
}

/**
 * Lowers each sampled token's advantage by how much likelier the policy found it than the `other` model does. `kl` is
 * the mean of that gap, which estimates KL(policy || other) per token.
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
      // Prompt tokens are skipped. tinker-cookbook gives them the discounted sum too, and so trains on unsampled
      // tokens.
      if (!datum.mask[at]) continue;
      future += coefficient * (baseline - gapAt(datum, other[row], at));
      weights[at] = (weights[at] ?? 0) + future;
    }
    return { ...datum, weights };
  });
  return { data: penalised, kl };
}

/** Returns the sampler's logprob minus the other model's, for every token that the policy sampled. */
export function logprobGaps(data: readonly PolicyDatum[], other: Logprobs): number[] {
  return data.flatMap((datum, row) =>
    datum.mask.flatMap((written, at) => (written ? gapAt(datum, other[row], at) : [])),
  );
}

function gapAt({ sampledLogprobs }: PolicyDatum, other: readonly number[] | undefined, at: number): number {
  return (sampledLogprobs[at] ?? Number.NaN) - (other?.[at] ?? Number.NaN);
}

/** Splits a batch into at most `count` contiguous parts. The first parts take any remainder. */
export function substeps<T>(data: readonly T[], count: number): T[][] {
  const parts = Math.min(count, data.length);
  const edge = (part: number): number => part * Math.floor(data.length / parts) + Math.min(part, data.length % parts);
  return Array.from({ length: parts }, (_, part) => data.slice(edge(part), edge(part + 1)));
}
