import { z } from "zod";
import { generationOf, withDefaults } from "../../models/chat-defaults.ts";
import { isChatOnly, type PinnedChatModel } from "../../models/pinned-model.ts";
import { generationSchema, type SamplingSettings } from "../../runs/spec.ts";
import { scorerOptions } from "../scorers/scorer.ts";

const DEFAULT_SCALE = [1, 5] as const;
/** The widest scale for `format: logprobs`, where each possible grade costs one forward pass of the judge. */
const MAX_STEPS = 10;
const KEYS_OF_A_VERDICT = ["analysis", "reason", "think"];

const text = z.string().trim().min(1);
const instructions = text.refine(
  (written) => !/\{\{\s*[\w ]+\}\}/.test(written),
  "this is not a template. The judge sees the question, the target and the reply; list other columns under `columns`.",
);
const distinct = (names: readonly string[]): boolean =>
  new Set(names.map((name) => name.toLowerCase())).size === names.length;

const criterionSchema = z.strictObject({
  name: z
    .string()
    .regex(/^[A-Za-z][\w-]*$/, "start with a letter, and use only letters, digits, _ and -.")
    .refine((name) => !KEYS_OF_A_VERDICT.includes(name.toLowerCase()), "a verdict uses this name. Choose another."),
  description: instructions,
  weight: z.number().positive().default(1),
});

export const rubricShape = {
  model: text.describe("The judge: any model that chats"),
  prompt: instructions.optional().describe("What to judge. With `criteria`, guidance that applies to every criterion"),
  criteria: z
    .array(criterionSchema)
    .min(1)
    .refine((all) => distinct(all.map(({ name }) => name)), "give each criterion its own name.")
    .optional(),
  scale: z
    .tuple([z.number(), z.number()])
    .refine(([worst, best]) => worst < best, "write [worst, best], with the lower number first.")
    .optional()
    .describe("The worst and the best grade. [1, 5] by default"),
  grades: z
    .record(text, z.number().min(0).max(1))
    .refine((all) => Object.keys(all).length > 1 && distinct(Object.keys(all)), "name two or more different grades.")
    .optional()
    .describe("Named grades and their values, in place of a scale: {Correct: 1, Incorrect: 0}"),
  threshold: z
    .number()
    .optional()
    .describe("The lowest passing grade. The score becomes 1 for a pass, and 0 for a fail"),
  columns: z.array(text).default([]).describe("More of the row's columns to show the judge"),
  format: z
    .enum(["xml", "json", "logprobs", "auto"])
    .default("xml")
    .describe(
      "The verdict's format. `logprobs` weights the grades by their probabilities. `auto` is logprobs if the judge supports it, and otherwise xml",
    ),
  judgments: z.int().min(1).max(100).default(1).describe("Verdicts to average for each reply"),
  generation: generationSchema.default({}).describe("Overrides the judge's own generation settings"),
};
export type Rubric = z.output<z.ZodObject<typeof rubricShape>>;

export const rubricOptionsSchema = scorerOptions("rubric", rubricShape).superRefine(checkRubric);

/** Validates the constraints between a rubric's keys. */
export function checkRubric(options: Rubric, context: z.RefinementCtx): void {
  const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
  const [worst, best] = gradeRange(options);
  const { prompt, criteria, scale, grades, threshold = worst } = options;
  if (!prompt && !criteria) refuse("prompt", "say what to judge, with `prompt` or `criteria`.");
  if (scale && grades) refuse("grades", "use `grades` or `scale`, not both.");
  if (threshold < worst || threshold > best) refuse("threshold", `must be on the scale, from ${worst} to ${best}.`);
  if (options.format !== "logprobs" && options.format !== "auto") return;
  if (options.judgments > 1)
    refuse("judgments", "a judge's probabilities are the same every time. Leave this out, or use `format: xml`.");
  if (!Number.isInteger(worst) || !Number.isInteger(best) || best - worst > MAX_STEPS) {
    refuse("scale", `to weigh marks by their probabilities, use whole numbers at most ${MAX_STEPS} apart.`);
  }
}

export function gradeRange(rubric: { scale?: readonly [number, number]; grades?: object }): readonly [number, number] {
  return rubric.grades ? [0, 1] : (rubric.scale ?? DEFAULT_SCALE);
}

/** The criteria that the judge grades. A rubric with only a prompt has a single criterion. */
export function criteriaOf({ criteria, grades }: Rubric): readonly { name: string; weight: number }[] {
  return criteria ?? [{ name: grades ? "grade" : "score", weight: 1 }];
}

const JUDGE_MAX_TOKENS = 1024;

/** A judge decodes greedily by default, unless it is chat-only: some hosted models reject any temperature. */
export function judgeGeneration(judge: PinnedChatModel, own: SamplingSettings): SamplingSettings {
  const fallback = { max_tokens: JUDGE_MAX_TOKENS, temperature: isChatOnly(judge) ? undefined : 0 };
  return withDefaults<SamplingSettings>(fallback, withDefaults(generationOf(judge.defaults), own));
}
