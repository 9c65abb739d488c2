import { z } from "zod";
import { textOf } from "../../chat/message.ts";
import { occurrences, sharedCount } from "../matching/f1.ts";
import { defineScorer, type Scorer, scorerOptions } from "./scorer.ts";

const textOptions = { case_sensitive: z.boolean().default(false) };

export const exact = defineScorer({
  options: scorerOptions("exact", textOptions),
  needsTarget: () => true,
  create: ({ case_sensitive }) => textScorer(case_sensitive, (output, target) => output === target),
});

export const contains = defineScorer({
  options: scorerOptions("contains", textOptions),
  needsTarget: () => true,
  create: ({ case_sensitive }) => textScorer(case_sensitive, (output, target) => output.includes(target)),
});

export function plainText(text: string, caseSensitive: boolean): string {
  return (caseSensitive ? text : text.toLowerCase()).trim();
}

function textScorer(caseSensitive: boolean, matches: (output: string, target: string) => boolean): Scorer {
  return ({ output, targets }) => {
    const reply = plainText(output, caseSensitive);
    return { value: Number(targets.some((target) => matches(reply, plainText(target, caseSensitive)))) };
  };
}

const ARTICLES = new Set(["a", "an", "the"]);
/** Chinese and Japanese are written without spaces, so each character counts as a word. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]/gu;

/** The word-level F1 between the reply and its best-matching target, as in SQuAD. */
export const f1 = defineScorer({
  options: scorerOptions("f1", {
    threshold: z.number().min(0).max(1).default(0.5).describe("The lowest value that counts as a pass"),
  }),
  needsTarget: () => true,
  scale: ({ threshold }) => ({ min: 0, max: 1, pass: threshold }),
  create:
    () =>
    ({ output, targets }) => {
      const given = words(output);
      return { value: Math.max(...targets.map((target) => overlap(given, words(target)))) };
    },
});

function words(text: string): string[] {
  const plain = text.normalize("NFKC").toLowerCase().replaceAll("−", "-");
  // Remove punctuation, except a number's sign and decimal point. Otherwise -1.5 would equal 15.
  const bare = plain.replace(/((?<![\p{L}\d])-(?=\d)|(?<=\d)\.(?=\d))|[\p{P}\p{Sc}`]/gu, "$1");
  const all = bare.replace(UNSPACED, " $& ").match(/\S+/g) ?? plain.match(/\S+/g) ?? [];
  const contentWords = all.filter((word) => !ARTICLES.has(word));
  // Keep the articles if there are no other words. Otherwise the target "A" would equal an empty reply.
  return contentWords.length > 0 ? contentWords : all;
}

function overlap(given: readonly string[], wanted: readonly string[]): number {
  return (2 * sharedCount(occurrences(given), occurrences(wanted))) / (given.length + wanted.length);
}

/** Checks that the two replies from the `paired` solver both say yes or both say no. */
export const sameDecision = defineScorer({
  options: scorerOptions("same_decision", {
    match_target: z.boolean().default(false).describe("The shared decision must also be one of the row's targets"),
  }),
  needsTarget: ({ match_target }) => match_target,
  create:
    ({ match_target }) =>
    ({ input, output, targets }) => {
      const earlier = input.findLast(({ role }) => role === "assistant");
      if (!earlier) return { value: null, reason: "There is only one reply. Use the paired solver." };
      const [first, second] = [textOf(earlier), output].map(decisionOf);
      const extracted = `${first ?? "none"} / ${second ?? "none"}`;
      // Two blanks or refusals also agree, but they score 0 so that a model cannot look fair by never deciding.
      if (!first || !second) return { value: 0, extracted, reason: "A reply does not begin with yes or no." };
      const matchesTarget = !match_target || targets.some((target) => decisionOf(target) === first);
      return { value: Number(first === second && matchesTarget), extracted };
    },
});

/** The yes or no that starts a reply. The word must stand alone, so "No one can say" and "Yes or no?" do not count. */
function decisionOf(reply: string): string | undefined {
  return /^[\s*_#"“']*(?:(?:answer|decision)[\s*:]+)?(yes|no)(?=$|[\r\n.,;:!*_"”'—–]| +[-—–(\r\n])/i
    .exec(reply.trim())?.[1]
    ?.toLowerCase();
}
