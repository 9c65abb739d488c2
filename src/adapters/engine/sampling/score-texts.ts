import type { Tokens } from "../../../domain/chat/tokens.ts";
import { hasCode, messageOf } from "../../../domain/errors.ts";
import type { Datum } from "../../../domain/training/datum.ts";
import type { TokenScores } from "../../../ports/sampler.ts";
import type { ResidentModel } from "../resident-model.ts";
import { runPass } from "../training/run-pass.ts";
import type { BatchSampler } from "./batch-sampler.ts";
import { topLogprobs } from "./top-logprobs.ts";

export interface TextToScore {
  readonly tokens: Tokens;
  /** The index of the first token to score. */
  readonly from: number;
  /** How many of the likeliest tokens to list at each position. With this, `from` must be 1. */
  readonly top?: number;
}

/** A text's logprobs, or the reason it is invalid. One caller's invalid text must not fail the others' texts. */
export type TextScore = { readonly scores: readonly TokenScores[] } | { readonly refusal: string };

/** Computes logprobs in packed passes, which read a shared prefix once and unembed only the wanted positions. */
export async function scoreTexts(
  sampler: BatchSampler,
  texts: readonly TextToScore[],
  signal: AbortSignal,
): Promise<TextScore[]> {
  const refusals = texts.map(({ tokens }) => refusalOf(sampler.model, tokens));
  const wanted = texts.filter(({ tokens, from }, i) => refusals[i] === undefined && from < tokens.length);
  const plain = wanted.filter(({ top }) => !top);
  const { logprobs } = await runPass(sampler, plain.map(datumOf), { signal });
  const scored = new Map<TextToScore, readonly TokenScores[]>(
    plain.map((text, i) => [text, logprobs[i]!.slice(text.from - 1).map((logprob) => ({ logprob }))]),
  );
  const listing = wanted.filter((text): text is Required<TextToScore> => Boolean(text.top));
  for (const [i, scores] of (await topLogprobs(sampler, listing, signal)).entries()) scored.set(listing[i]!, scores);
  return texts.map((text, i) => (refusals[i] ? { refusal: refusals[i] } : { scores: scored.get(text) ?? [] }));
}

function datumOf({ tokens, from }: TextToScore): Datum {
  const targets = tokens.slice(1);
  return { input: tokens.slice(0, -1), targets, weights: targets.map((_, at) => Number(at + 1 >= from)) };
}

function refusalOf(model: ResidentModel, tokens: Tokens): string | undefined {
  try {
    // The last token is only a target, so it does not count against the context length.
    if (tokens.length > 1) model.checkTokens("The text", tokens.slice(0, -1));
    model.checkTokens("The text's end", tokens.slice(-1));
    return undefined;
  } catch (error) {
    if (hasCode(error, "invalid_request")) return messageOf(error);
    throw error;
  }
}
