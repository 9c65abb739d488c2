import { z } from "zod";
import { messageOf } from "../../errors.ts";
import { didYouMean } from "../../text/nearest.ts";
import { specError } from "../../validation.ts";
import { type Score, scoreSchema } from "../score.ts";
import { defineScorer, PASS_OR_FAIL, type ScorerValueRange, scorerOptions } from "./scorer.ts";

/** An entry under `commands` in the config. */
export const commandSettingsSchema = z.strictObject({
  run: z.tuple(
    [z.string().min(1)],
    z.string(),
    "expected the program and its arguments as a list, such as [python3, grade.py]. No shell reads it.",
  ),
  cwd: z.string().default(".").describe("The working directory, relative to the config file"),
  persistent: z.boolean().default(false).describe("Keep the program running, and send it one sample a line"),
  timeout_seconds: z
    .number()
    .positive()
    .max(86_400)
    .default(30)
    .describe("The time limit for one sample, including start-up"),
  concurrency: z.int().min(1).max(256).default(4).describe("The most processes that one run starts at once"),
  pass_env: z.array(z.string().min(1)).default([]).describe("Extra environment variables to pass to the program"),
});
export type CommandSettings = z.infer<typeof commandSettingsSchema>;

/** Runs a program that the config declares. */
export const command = defineScorer({
  options: scorerOptions("command", { command: z.string().min(1).describe("A name under `commands` in the config") }),
  needsTarget: () => false,
  check({ command }, { where, commands }) {
    if (commands.includes(command)) return;
    const advice = didYouMean(command, commands) || " Declare it under `commands`, and give its name.";
    throw specError(`${where}.command`, `the config has no command "${command}".${advice}`);
  },
  create: (options, services) => async (answer, signal) => {
    const score = await services.command(options.command, answer, signal);
    if (score.value === null || (score.value >= 0 && score.value <= 1)) return score;
    return { value: null, reason: `The command "${options.command}" gave ${score.value}. Scores go from 0 to 1.` };
  },
});

/** Calls the user's function of this name. A stored spec holds its name and range, and the hash of its module. */
export const custom = defineScorer({
  options: scorerOptions("custom", {
    min: z.number().optional().describe("The function's own by default, or 0"),
    max: z.number().optional().describe("The function's own by default, or 1"),
    pass: z.number().nullable().optional().describe("The function's own by default, or 1"),
    hash: z.string().min(1).optional().describe("Of a module in `scorers/`. A run refuses a module that has changed"),
  }),
  needsTarget: () => false,
  scale: rangeOf,
  create({ name = "custom", ...options }, { customScorers }) {
    const { min, max } = rangeOf(options);
    const score = customScorers?.get(name);
    if (!score) throw new Error(`The scorer function "${name}" was not loaded.`);
    return async (answer, signal) => {
      try {
        return toScore(await score(answer, signal), min, max);
      } catch (error) {
        signal.throwIfAborted();
        return { value: null, reason: `The scorer threw: ${messageOf(error)}` };
      }
    };
  },
});

function rangeOf({
  min = PASS_OR_FAIL.min,
  max = PASS_OR_FAIL.max,
  pass = PASS_OR_FAIL.pass,
}: Partial<ScorerValueRange>): ScorerValueRange {
  return { min, max, pass };
}

const verdictSchema = scoreSchema.omit({ counts: true });

function toScore(verdict: unknown, min: number, max: number): Score {
  const bare = typeof verdict === "boolean" ? Number(verdict) : verdict;
  const score = verdictSchema.safeParse(typeof bare === "object" && bare !== null ? bare : { value: bare }).data;
  if (!score) return { value: null, reason: "The scorer must return a boolean, a number, null or {value, reason}." };
  // Samples are stored as JSON. Throwing here for details that cannot be serialised loses one score, and not the run.
  JSON.stringify(score.details);
  if (score.value === null || (score.value >= min && score.value <= max)) return score;
  return { value: null, reason: `The scorer gave ${score.value}, outside ${min} to ${max}. Set its min and max.` };
}
