import { z } from "zod";
import { finalNumber } from "../extraction/final-number.ts";
import { lastQuestion, trimInventedQuestions } from "../extraction/invented-questions.ts";
import type { ParsedNumber } from "../extraction/numbers.ts";
import { defineScorer, scorerOptions } from "./scorer.ts";

const options = scorerOptions("numeric", {
  tolerance: z.number().min(0).default(0).describe("The largest difference that is still right"),
  relative_tolerance: z.number().min(0).default(0).describe("The tolerance as a share of the target: 0.01 is 1%"),
});

export const numeric = defineScorer({
  options,
  needsTarget: () => true,
  create:
    (tolerances) =>
    ({ input, output, targets }) => {
      const wanted = targets.flatMap((target) => finalNumber(target) ?? []);
      if (wanted.length === 0) return { value: null, reason: "The target gives no single number." };
      const question = lastQuestion(input);
      const given = finalNumber(trimInventedQuestions(output, question), question);
      if (!given) return { value: 0, extracted: null, reason: "The reply gives no single number." };
      return { value: Number(wanted.some((target) => agree(given, target, tolerances))), extracted: given.text };
    },
});

function agree(given: ParsedNumber, target: ParsedNumber, tolerances: z.output<typeof options>): boolean {
  const allowed = Math.max(tolerances.tolerance, tolerances.relative_tolerance * Math.abs(target.value));
  if (allowed === 0 && Math.abs(target.value) > 1e14) return given.text === target.text;
  // Allow for floating-point error: in doubles, 1.1 - 1 is slightly more than 0.1.
  const rounding = 4 * Number.EPSILON * Math.abs(target.value);
  const readings = [given.value];
  if (given.percent !== target.percent) readings.push(given.percent ? given.value / 100 : given.value * 100);
  return readings.some((value) => Math.abs(value - target.value) <= allowed + rounding);
}
