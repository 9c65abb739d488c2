import { z } from "zod";
import { defineScorer, scorerOptions } from "./scorer.ts";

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
