import { z } from "zod";
import { generationOf, withDefaults } from "../../models/chat-defaults.ts";
import { isChatOnly, type PinnedChatModel } from "../../models/pinned-model.ts";
import { type Generation, generationSchema } from "../../runs/spec.ts";
import { scorerOptions } from "../scorers/scorer.ts";

const DEFAULT_SCALE = [1, 5] as const;
/** Under `format: logprobs`, each mark costs a pass of the judge. */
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
  prompt: instructions.optional().describe("What to judge. Beside `criteria`, guidance for all of them"),
  criteria: z
    .array(criterionSchema)
    .min(1)
    .refine((all) => distinct(all.map(({ name }) => name)), "give each criterion its own name.")
    .optional(),
  scale: z
    .tuple([z.number(), z.number()])
    .refine(([worst, best]) => worst < best, "write [worst, best], with the lower number first.")
    .optional()
    .describe("[1, 5] by default"),
  grades: z
    .record(text, z.number().min(0).max(1))
    .refine((all) => Object.keys(all).length > 1 && distinct(Object.keys(all)), "name two or more different grades.")
    .optional()
    .describe("Words and their worth, in place of a scale: {Correct: 1, Incorrect: 0}"),
  threshold: z.number().optional().describe("On the scale. The score becomes 1 at or above it, and 0 below"),
  columns: z.array(text).default([]).describe("More of the row's columns to show the judge"),
  format: z
    .enum(["xml", "json", "logprobs", "auto"])
    .default("xml")
    .describe(
      "Of the verdict. `logprobs` weighs the marks by their probabilities; `auto` does if it can, else asks for xml",
    ),
  judgments: z.int().min(1).max(100).default(1).describe("Verdicts to average for each reply"),
  generation: generationSchema.default({}).describe("Over the judge's own settings"),
};
export type Rubric = z.output<z.ZodObject<typeof rubricShape>>;

export const rubricOptionsSchema = scorerOptions("rubric", rubricShape).superRefine(checkRubric);

/** The rules between the keys of `rubricShape`. */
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

/** The worst and the best mark. */
export function gradeRange(rubric: { scale?: readonly [number, number]; grades?: object }): readonly [number, number] {
  return rubric.grades ? [0, 1] : (rubric.scale ?? DEFAULT_SCALE);
}

/** What the judge is asked to mark. A lone prompt is one criterion. */
export function criteriaOf({ criteria, grades }: Rubric): readonly { name: string; weight: number }[] {
  return criteria ?? [{ name: grades ? "grade" : "score", weight: 1 }];
}

const JUDGE_MAX_TOKENS = 1024;

/** Greedy unless told otherwise, but not at a provider: some hosted models refuse any temperature. */
export function judgeGeneration(judge: PinnedChatModel, own: Generation): Generation {
  const fallback = { max_tokens: JUDGE_MAX_TOKENS, temperature: isChatOnly(judge) ? undefined : 0 };
  return withDefaults<Generation>(fallback, withDefaults(generationOf(judge.defaults), own));
}
