import { z } from "zod";
import type { Message } from "../../../chat/message.ts";
import { stripThinking } from "../../../chat/think-tags.ts";
import { positiveInt } from "../../../runs/spec.ts";
import { textToGrade } from "../../../scoring/judging/judge-prompt.ts";
import { checkRubric, type Rubric, rubricShape } from "../../../scoring/judging/rubric-options.ts";
import { askForVerdicts } from "../../../scoring/scorers/rubric.ts";
import type { RowValues } from "../../datasets/row.ts";
import { fillTemplate, placeholders, templateSchema } from "../../datasets/row-template.ts";
import { definedNames, messagesIn, textIn, withCell } from "./cells.ts";
import { columnSchema, defineStep, FilteredRow, modelCallShape, type RowContext, rowFailure } from "./step.ts";

/** The rubric keys of a pipeline step. The verdict must be written as text, because a step cannot read logprobs. */
export const stepRubricShape = {
  ...rubricShape,
  format: z.enum(["xml", "json"]).default("xml").describe("Of the verdict that the judge is asked for"),
};

interface RubricGrade {
  /** The score on the rubric's own scale. */
  readonly score: number;
  /** Whether the score reaches the rubric's threshold. It is true if the rubric has none. */
  readonly passed: boolean;
  readonly feedback: string | undefined;
}

const detailsSchema = z.object({ score: z.number() });

/** Grades a reply as the `rubric` scorer does in an eval. A verdict that cannot be parsed fails the row. */
export async function gradeReply(
  rubric: Rubric,
  { input, reply, values }: { input: readonly Message[]; reply: string; values: RowValues },
  { ask }: RowContext,
): Promise<RubricGrade> {
  const material = textToGrade(rubric, { input, output: stripThinking(reply), targets: [], choices: [], values });
  const { value, reason, details } = await askForVerdicts(rubric, material, async ({ model, messages, generation }) => {
    const { text } = await ask(model, messages, { generation });
    return { text, truncated: false, cost: null };
  });
  if (value === null) throw rowFailure(reason ?? "The judge gave no verdict.");
  const passed = rubric.threshold === undefined || value === 1;
  return { score: detailsSchema.parse(details).score, passed, feedback: reason };
}

const retrySchema = z.strictObject({
  ...modelCallShape,
  times: positiveInt.max(10).default(1),
  system: templateSchema.optional().describe("In place of the model's own system prompt"),
  reasoning_as: columnSchema.optional().describe("The column to hold the reasoning behind the new reply"),
});

const options = z
  .strictObject({
    type: z.literal("judge"),
    ...stepRubricShape,
    threshold: z.number().optional().describe("A row that scores below this value on the rubric's scale is filtered"),
    input: columnSchema.describe("The question, or the chat so far"),
    reply: columnSchema.describe("The column with the reply to judge"),
    as: columnSchema.default("score").describe("The column for the score"),
    retry: retrySchema.optional().describe("The model that rewrites a low-scoring reply, given the judge's feedback"),
  })
  .superRefine(checkRubric)
  .refine(({ retry, threshold }) => !retry || threshold !== undefined, {
    path: ["threshold"],
    message: "`retry` needs a threshold, to decide which scores are too low.",
  });

export const judge = defineStep({
  options,
  needs: ({ input, reply, columns, retry }) => [input, reply, ...columns, ...placeholders(retry?.system)],
  adds: ({ as, retry }) => definedNames(as, retry?.reasoning_as),
  models: ({ model, retry }) => definedNames(model, retry?.model),
  perRow: (step) => async (row, context) => {
    const input = messagesIn(row.values, step.input, "user");
    let { values } = row;
    for (let retries = 0; ; retries++) {
      const reply = textIn(values, step.reply);
      const { score, passed, feedback } = await gradeReply(step, { input, reply, values }, context);
      if (passed) return withCell(values, step.as, score);
      if (!step.retry || retries === step.retry.times) {
        return new FilteredRow(`marked ${score}, below ${step.threshold}${feedback ? `: ${feedback}` : ""}`);
      }
      const chat: Message[] = [...input, { role: "assistant", content: reply }, askForBetter(feedback)];
      values = await answerAgain(step.retry, chat, values, step.reply, context);
    }
  },
});

function askForBetter(feedback = "It was not good enough."): Message {
  const request = "Write a better reply to my earlier message. Give only the reply, with no mention of the review.";
  return { role: "user", content: `A reviewer said of your reply:\n\n${feedback}\n\n${request}` };
}

async function answerAgain(
  { model, generation, system, reasoning_as }: z.output<typeof retrySchema>,
  chat: readonly Message[],
  values: RowValues,
  column: string,
  { ask }: RowContext,
): Promise<RowValues> {
  const opening: Message[] = system ? [{ role: "system", content: fillTemplate(system, values) }] : [];
  const { text, reasoning = "" } = await ask(model, [...opening, ...chat], { generation });
  return withCell(reasoning_as ? withCell(values, reasoning_as, reasoning) : values, column, text);
}
