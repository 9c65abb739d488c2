import { z } from "zod";
import { textOf } from "../../chat/message.ts";
import { defineScorer, PASS_OR_FAIL, type Scorer, scorerOptions } from "./scorer.ts";

const textOptions = { case_sensitive: z.boolean().default(false) };

export const exact = defineScorer({
  options: scorerOptions("exact", textOptions),
  needsTarget: () => true,
  scale: () => PASS_OR_FAIL,
  create: ({ case_sensitive }) => textScorer(case_sensitive, (output, target) => output === target),
});

export const contains = defineScorer({
  options: scorerOptions("contains", textOptions),
  needsTarget: () => true,
  scale: () => PASS_OR_FAIL,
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
/** Chinese and Japanese have no spaces, so each character counts as a word. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]/gu;

/** The overlap of words between the reply and its best target, as in SQuAD. */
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
  // A number keeps its sign and its point, or -1.5 would equal 15.
  const bare = plain.replace(/((?<![\p{L}\d])-(?=\d)|(?<=\d)\.(?=\d))|[\p{P}\p{Sc}`]/gu, "$1");
  const all = bare.replace(UNSPACED, " $& ").match(/\S+/g) ?? plain.match(/\S+/g) ?? [];
  const telling = all.filter((word) => !ARTICLES.has(word));
  // A target such as "A" would otherwise be empty, and equal to an empty reply.
  return telling.length > 0 ? telling : all;
}

function overlap(given: readonly string[], wanted: readonly string[]): number {
  const unmatched = new Map<string, number>();
  for (const word of wanted) unmatched.set(word, (unmatched.get(word) ?? 0) + 1);
  let shared = 0;
  for (const word of given) {
    const left = unmatched.get(word) ?? 0;
    if (left === 0) continue;
    unmatched.set(word, left - 1);
    shared++;
  }
  return (2 * shared) / (given.length + wanted.length);
}

/** Whether the last two replies, as the `paired` solver leaves them, both say yes or both say no. */
export const sameDecision = defineScorer({
  options: scorerOptions("same_decision", {
    match_target: z.boolean().default(false).describe("The shared decision must also be one of the row's targets"),
  }),
  needsTarget: ({ match_target }) => match_target,
  scale: () => PASS_OR_FAIL,
  create:
    ({ match_target }) =>
    ({ input, output, targets }) => {
      const earlier = input.findLast(({ role }) => role === "assistant");
      if (!earlier) return { value: null, reason: "There is only one reply. Use the paired solver." };
      const [first, second] = [textOf(earlier), output].map(decisionOf);
      const extracted = `${first ?? "none"} / ${second ?? "none"}`;
      // Two blanks or two refusals are alike too, but a model must not look fair by deciding nothing.
      if (!first || !second) return { value: 0, extracted, reason: "A reply does not begin with yes or no." };
      const sound = !match_target || targets.some((target) => decisionOf(target) === first);
      return { value: Number(first === second && sound), extracted };
    },
});

/** The word must stand alone: "No one can say" and "Yes or no?" decide nothing. */
function decisionOf(reply: string): string | undefined {
  return /^[\s*_#"“']*(?:(?:answer|decision)[\s*:]+)?(yes|no)(?=$|[\r\n.,;:!*_"”'—–]| +[-—–(\r\n])/i
    .exec(reply.trim())?.[1]
    ?.toLowerCase();
}
