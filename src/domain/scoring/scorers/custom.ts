import { z } from "zod";
import { messageOf } from "../../errors.ts";
import { type Score, scoreSchema } from "../../evaluation/sample.ts";
import { specError } from "../../validation.ts";
import { defineScorer, PASS_OR_FAIL, scorerOptions } from "./scorer.ts";

/** Stands in a stored spec for the function of this name in the eval's module. */
export const custom = defineScorer({
  options: scorerOptions("custom", {
    min: z.number().default(PASS_OR_FAIL.min),
    max: z.number().default(PASS_OR_FAIL.max),
    pass: z.number().nullable().default(PASS_OR_FAIL.pass),
  }),
  needsTarget: () => false,
  scale: ({ min, max, pass }) => ({ min, max, pass }),
  check({ name = "custom" }, { where, customScorers }) {
    if (customScorers?.has(name)) return;
    throw specError(where, `"${name}" is not a scorer function of a module that \`eval\` names.`);
  },
  create({ name = "custom", min, max }, { customScorers }) {
    const score = customScorers?.get(name);
    if (!score) throw new Error(`The scorer function "${name}" was not loaded.`);
    return async (answer, signal) => {
      try {
        return checked(await score(answer, signal), min, max);
      } catch (error) {
        signal.throwIfAborted();
        return { value: null, reason: `The scorer threw: ${messageOf(error)}` };
      }
    };
  },
});

function checked(verdict: unknown, min: number, max: number): Score {
  const bare = typeof verdict === "boolean" ? Number(verdict) : verdict;
  const score = scoreSchema.safeParse(typeof bare === "object" && bare !== null ? bare : { value: bare }).data;
  if (!score) return { value: null, reason: "The scorer must return a boolean, a number, null or {value, reason}." };
  // A sample is stored as JSON, so details that are not JSON must fail here, where they cost one score and not the run.
  JSON.stringify(score.details);
  if (score.value === null || (score.value >= min && score.value <= max)) return score;
  return { value: null, reason: `The scorer gave ${score.value}, outside ${min} to ${max}. Set its min and max.` };
}
