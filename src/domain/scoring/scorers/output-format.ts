import { z } from "zod";
import { hasCode, messageOf } from "../../errors.ts";
import type { Score } from "../score.ts";
import { defineScorer, scorerOptions, timeLimitSchema } from "./scorer.ts";
import { plainText } from "./text.ts";

const regexSchema = z
  .string()
  .min(1)
  .superRefine((source, context) => {
    try {
      compile(source, "");
    } catch (error) {
      context.addIssue(`${messageOf(error)}. Use JavaScript's syntax.`);
    }
  });

const options = scorerOptions("pattern", {
  pattern: regexSchema.describe("A regular expression. If it has a group, what that captures must equal the target"),
  compare: z.boolean().optional().describe("Compare with the target. By default, only if the pattern has a group"),
  case_sensitive: z.boolean().default(false),
  multiline: z.boolean().default(false).describe("^ and $ match at every line"),
  timeout_ms: timeLimitSchema,
});

export const pattern = defineScorer({
  options,
  needsTarget: comparesWithTarget,
  create:
    (settings, services) =>
    async ({ output, targets }, signal) =>
      (await services.runInPool(gradePattern, [settings, output, targets], {
        timeoutMs: settings.timeout_ms,
        signal,
      })) ?? {
        value: null,
        reason: `The pattern ran for over ${settings.timeout_ms} ms. Look for nested repeats, as in (a+)+.`,
      },
});

export function gradePattern(settings: z.output<typeof options>, output: string, targets: readonly string[]): Score {
  const { case_sensitive, multiline } = settings;
  const regex = compile(settings.pattern, `g${case_sensitive ? "" : "i"}${multiline ? "m" : ""}`);
  const matches = Array.from(output.trim().matchAll(regex));
  if (!comparesWithTarget(settings)) return { value: Number(matches.length > 0) };
  const last = matches.findLast(([whole]) => whole !== "");
  if (!last) return { value: 0, extracted: null, reason: "The pattern does not match the reply." };
  const extracted = last.slice(1).find((group) => group !== undefined) ?? last[0];
  const given = plainText(extracted, case_sensitive);
  return { value: Number(targets.some((target) => plainText(target, case_sensitive) === given)), extracted };
}

function comparesWithTarget({ pattern, compare }: z.output<typeof options>): boolean {
  // Detect a capturing group without running the pattern: a "(" that is not escaped, in a character class, or the start
  // of a construct such as (?: or (?=.
  return compare ?? /\((?!\?)|\(\?<[^=!]/.test(pattern.replace(/\\.|\[(?:\\.|[^\]\\])*\]/gs, "_"));
}

/** Prefers Unicode mode, which supports \p{L} but rejects needless escapes, such as \-, that other languages allow. */
function compile(source: string, flags: string): RegExp {
  try {
    return new RegExp(source, `${flags}u`);
  } catch (error) {
    // Outside Unicode mode, escapes such as \A and \p would silently match plain letters.
    if (/\\[AZzpP]/.test(source.replaceAll("\\\\", ""))) throw error;
    return new RegExp(source, flags);
  }
}

export const jsonSchema = defineScorer({
  options: scorerOptions("json_schema", {
    schema: z.record(z.string(), z.unknown()).default({}).describe("By default any JSON passes"),
  }),
  needsTarget: () => false,
  check: ({ schema }, { where, checkJsonSchema }) => checkJsonSchema(schema, `${where}.schema`),
  create:
    ({ schema }, services) =>
    async ({ output }, signal) => {
      try {
        const checked = await services.checkJson(schema, output, signal);
        return "fault" in checked ? { value: 0, reason: `The reply does not fit: ${checked.fault}.` } : { value: 1 };
      } catch (error) {
        if (hasCode(error, "invalid_data")) return { value: null, reason: error.message };
        throw error;
      }
    },
});
