/** BLEU (Papineni et al., 2002) and chrF (Popović, 2015) as sacrebleu computes them by default, and ROUGE-L (Lin, 2004). */

import { z } from "zod";
import { range } from "../../collections.ts";
import { type CorpusMetric, type KeyCounts, type MatchCounts, sumsOf, toMatchCounts } from "../../statistics/corpus.ts";
import { formatCount } from "../../text/quantities.ts";
import { f1Of, occurrences, sharedCount } from "../matching/f1.ts";
import { bleuWords, characters, hasUnspacedScript, rougeSplitter } from "../matching/tokens.ts";
import type { Score } from "../score.ts";
import { bestScore, type ComparedTexts, pooledIfLong } from "./long-texts.ts";
import { defineScorer, type ScorerValueRange, scorerOptions } from "./scorer.ts";

const threshold = z.number().min(0).max(1).optional().describe("The lowest value that counts as a pass, if any does");

function scale(options: { threshold?: number }): ScorerValueRange {
  return { min: 0, max: 1, pass: options.threshold ?? null };
}

const BLEU_ORDERS = 4;

/** Its keys are the lengths of n-grams, so key 0 counts single words, and gives the lengths of the texts. */
const BLEU: CorpusMetric = {
  terms: ({ matched, given, wanted }, key) => [
    Number(given > 0),
    Number(given > 0 && matched === 0),
    given > 0 ? Math.log((matched || 1) / given) : 0,
    key === 0 ? given : 0,
    key === 0 ? wanted : 0,
  ],
  score: (sums) => (sums[0] === BLEU_ORDERS ? bleuOf(sums) : 0),
};

/** BLEU over the lengths of n-grams that the reply is long enough to have. */
function bleuOf([
  orders = 0,
  unmatchedOrders = 0,
  logPrecisions = 0,
  given = 0,
  wanted = 0,
]: readonly number[]): number {
  if (unmatchedOrders === orders) return 0;
  // The first length without a match counts as half a match, the next as a quarter, and so on.
  const smoothing = (Math.LN2 * unmatchedOrders * (unmatchedOrders + 1)) / 2;
  const brevityPenalty = Math.min(0, 1 - wanted / given);
  return Math.min(1, Math.exp((logPrecisions - smoothing) / orders + brevityPenalty));
}

const bleuOptions = scorerOptions("bleu", {
  tokenize: z
    .enum(["13a", "char"])
    .default("13a")
    .describe("Count words, or characters for a language that is written without spaces"),
  threshold,
});

export const bleu = defineScorer({
  options: bleuOptions,
  needsTarget: () => true,
  scale,
  corpus: BLEU,
  create: pooledIfLong(gradeBleu),
});

export function gradeBleu({ tokenize }: z.output<typeof bleuOptions>, { output, targets }: ComparedTexts): Score {
  const split = tokenize === "char" ? characters : bleuWords;
  const reply = split(output);
  const references = targets.map(split);
  const distance = (length: number): number => Math.abs(length - reply.length);
  const [closest = 0] = references.map(({ length }) => length).sort((a, b) => distance(a) - distance(b) || a - b);
  const orders = range(BLEU_ORDERS).map((order): KeyCounts => {
    const allowed = new Map<string, number>();
    for (const reference of references) {
      for (const [gram, count] of ngrams(reference, order + 1))
        allowed.set(gram, Math.max(count, allowed.get(gram) ?? 0));
    }
    const matched = sharedCount(ngrams(reply, order + 1), allowed);
    return { matched, given: Math.max(0, reply.length - order), wanted: Math.max(0, closest - order) };
  });
  const needsCharacters = tokenize === "13a" && targets.some(hasUnspacedScript);
  return {
    value: bleuOf(sumsOf(BLEU, orders.entries())),
    ...(needsCharacters && { reason: "The target has words without spaces. Set tokenize: char, or use chrf." }),
    counts: byLength(orders),
  };
}

const CHRF_ORDERS = 6;
/** Recall counts this many times as much as precision. */
const CHRF_BETA = 2;

const CHRF: CorpusMetric = {
  terms: ({ matched, given, wanted }) => (given > 0 && wanted > 0 ? [1, matched / given, matched / wanted] : [0, 0, 0]),
  score([orders = 0, precisions = 0, recalls = 0]) {
    if (orders === 0 || precisions + recalls <= 0) return 0;
    const [precision, recall] = [precisions / orders, recalls / orders];
    return ((1 + CHRF_BETA ** 2) * precision * recall) / (CHRF_BETA ** 2 * precision + recall);
  },
};

export const chrf = defineScorer({
  options: scorerOptions("chrf", { threshold }),
  needsTarget: () => true,
  scale,
  corpus: CHRF,
  create: pooledIfLong(gradeChrf),
});

export function gradeChrf(_: unknown, { output, targets }: ComparedTexts): Score {
  const reply = characters(output);
  return bestScore(
    targets.map(characters).map((reference) => {
      const orders = range(CHRF_ORDERS).map((order): KeyCounts => {
        const wanted = Math.max(0, reference.length - order);
        const matched = sharedCount(ngrams(reply, order + 1), ngrams(reference, order + 1));
        // N-grams that are longer than the whole reference do not count against the reply.
        return { matched, given: wanted > 0 ? Math.max(0, reply.length - order) : 0, wanted };
      });
      return { value: CHRF.score(sumsOf(CHRF, orders.entries())), counts: byLength(orders) };
    }),
  );
}

function ngrams(tokens: readonly string[], length: number): Map<string, number> {
  return occurrences(range(tokens.length - length + 1).map((start) => tokens.slice(start, start + length).join(" ")));
}

function byLength(orders: readonly KeyCounts[]): MatchCounts {
  return toMatchCounts(orders.map((counts, order) => [String(order + 1), counts]));
}

/** The most pairs of a reply's and a target's words that are compared, which takes a few seconds. */
const MAX_WORD_PAIRS = 1e9;

export const rougeL = defineScorer({
  options: scorerOptions("rouge_l", { threshold }),
  needsTarget: () => true,
  scale,
  create: pooledIfLong(gradeRougeL),
});

export function gradeRougeL(_: unknown, { output, targets }: ComparedTexts): Score {
  const wordsOf = rougeSplitter(targets);
  const reply = wordsOf(output);
  const references = targets.map(wordsOf);
  const words = references.reduce((total, { length }) => total + length, 0);
  if (reply.length * words > MAX_WORD_PAIRS) {
    const sizes = `${formatCount(reply.length)} words against ${formatCount(words)}`;
    return { value: null, reason: `The texts are too long for rouge_l: ${sizes}. Use chrf.` };
  }
  if (reply.length === 0) return { value: 0 };
  return bestScore(
    references.map((reference) => ({
      value: f1Of({
        matched: longestCommonSubsequence(reply, reference),
        given: reply.length,
        wanted: reference.length,
      }),
    })),
  );
}

function longestCommonSubsequence(first: readonly string[], second: readonly string[]): number {
  const numbers = new Map(second.map((word, at) => [word, at]));
  const wanted = Int32Array.from(second, (word) => numbers.get(word) as number);
  // `lengths[j]` is the answer for the words of `first` so far and the words of `second` up to j.
  const lengths = new Int32Array(second.length);
  for (const word of first) {
    const number = numbers.get(word);
    if (number === undefined) continue;
    for (let j = 0, diagonal = 0, left = 0; j < wanted.length; j++) {
      const above = lengths[j] as number;
      left = wanted[j] === number ? diagonal + 1 : Math.max(above, left);
      lengths[j] = left;
      diagonal = above;
    }
  }
  return lengths.at(-1) ?? 0;
}
