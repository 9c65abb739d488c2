import { z } from "zod";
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
