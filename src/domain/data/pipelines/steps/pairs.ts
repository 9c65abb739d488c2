import { z } from "zod";
import type { Message } from "../../../chat/message.ts";
import { stripThinking } from "../../../chat/think-tags.ts";
import { checkRubric, type Rubric } from "../../../scoring/judging/rubric-options.ts";
import type { PreferencePair } from "../../datasets/preferences.ts";
import type { RowValues } from "../../datasets/row.ts";
import { fillTemplate, placeholders, templateSchema } from "../../datasets/row-template.ts";
import { definedNames, keepSchema, messagesIn, onlyColumns, textIn } from "./cells.ts";
import { gradeReply, stepRubricShape } from "./judge.ts";
import { columnSchema, defineStep, FilteredRow, modelCallShape, type RowContext, rowFailure } from "./step.ts";

const candidateSchema = z.union(
  [
    z.strictObject({ column: columnSchema }),
    z.strictObject({
      ...modelCallShape,
      system: templateSchema.optional().describe("A system prompt for this model only"),
    }),
  ],
  "write {column: NAME}, or {model: NAME} with any `system` and `generation`.",
);
type ReplySource = z.output<typeof candidateSchema>;

const options = z
  .strictObject({
    type: z.literal("pairs"),
    input: columnSchema.describe("The question, or the chat so far"),
    chosen: candidateSchema.optional(),
    rejected: candidateSchema.optional(),
    candidates: z
      .array(candidateSchema)
      .min(2)
      .optional()
      .describe("The reply with the highest score is chosen, and the lowest is rejected"),
    judge: z.strictObject(stepRubricShape).superRefine(checkRubric).optional(),
    keep: keepSchema,
  })
  .refine(
    ({ chosen, rejected, candidates, judge }) =>
      candidates || judge ? candidates && judge && !chosen && !rejected : chosen && rejected,
    "give `chosen` and `rejected`, or `candidates` and `judge`.",
  );

function candidatesOf({ candidates, chosen, rejected }: z.output<typeof options>): ReplySource[] {
  return candidates ?? [chosen, rejected].filter((candidate) => candidate !== undefined);
}

/** Builds preference pairs. One row generates all of a pair's replies, so a failed call cannot misalign them. */
export const pairs = defineStep({
  options,
  needs: (step) => [
    step.input,
    ...candidatesOf(step).flatMap((each) => ("column" in each ? [each.column] : placeholders(each.system))),
    ...(step.judge?.columns ?? []),
    ...step.keep,
  ],
  adds: ({ keep }) => [...keep, "prompt", "chosen", "rejected"],
  replaces: () => true,
  models: (step) =>
    definedNames(...candidatesOf(step).map((each) => ("model" in each ? each.model : undefined)), step.judge?.model),
  perRow:
    (step) =>
    async ({ values }, context) => {
      const prompt = messagesIn(values, step.input, "user");
      const replies: string[] = [];
      for (const candidate of candidatesOf(step)) replies.push(await replyOf(candidate, prompt, values, context));
      if (new Set(replies).size === 1) return new FilteredRow("the replies are the same");

      const [chosen = "", rejected = ""] = replies;
      const pair = step.judge ? await rank(step.judge, replies, prompt, values, context) : { chosen, rejected };
      if (pair instanceof FilteredRow) return pair;
      return {
        ...onlyColumns(values, step.keep),
        prompt,
        chosen: [{ role: "assistant", content: pair.chosen }],
        rejected: [{ role: "assistant", content: pair.rejected }],
      };
    },
});

async function replyOf(from: ReplySource, prompt: Message[], values: RowValues, { ask }: RowContext): Promise<string> {
  if ("column" in from) {
    const reply = stripThinking(textIn(values, from.column)).trim();
    if (!reply) throw rowFailure(`"${from.column}" has no answer after its reasoning.`);
    return reply;
  }
  const opening: Message[] = from.system ? [{ role: "system", content: fillTemplate(from.system, values) }] : [];
  return (await ask(from.model, [...opening, ...prompt], { generation: from.generation })).text;
}

/** Picks the best and the worst reply. Each is graded separately, so that their order cannot bias the judge. */
async function rank(
  rubric: Rubric,
  replies: readonly string[],
  input: readonly Message[],
  values: RowValues,
  context: RowContext,
): Promise<PreferencePair<string> | FilteredRow> {
  const graded = [];
  for (const reply of new Set(replies)) {
    graded.push({ reply, ...(await gradeReply(rubric, { input, reply, values }, context)) });
  }
  const best = graded.reduce((a, b) => (b.score > a.score ? b : a));
  const worst = graded.reduce((a, b) => (b.score < a.score ? b : a));
  if (!best.passed) return new FilteredRow(`the best reply was marked ${best.score}, below ${rubric.threshold}`);
  if (best === worst) return new FilteredRow(`every reply was marked ${best.score}`);
  return { chosen: best.reply, rejected: worst.reply };
}
