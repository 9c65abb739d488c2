import { z } from "zod";
import type { Message } from "../../../chat/message.ts";
import { positiveInt } from "../../../runs/spec.ts";
import { checkRubric } from "../../../scoring/judging/rubric-options.ts";
import type { RowValues } from "../../datasets/row.ts";
import { fillTemplate, placeholders, templateSchema } from "../../datasets/row-template.ts";
import { given, textIn, turnsIn, withCell } from "./cells.ts";
import { markingShape, markReply } from "./marking.ts";
import { askingShape, columnSchema, defineStep, Filtered, type RowContext } from "./step.ts";

const retrySchema = z.strictObject({
  ...askingShape,
  times: positiveInt.max(10).default(1),
  system: templateSchema.optional().describe("In place of the model's own system prompt"),
  reasoning_as: columnSchema.optional().describe("The column to hold the reasoning behind the new reply"),
});

const options = z
  .strictObject({
    type: z.literal("judge"),
    ...markingShape,
    threshold: z.number().optional().describe("On the scale. A row below it is filtered"),
    input: columnSchema.describe("The question, or the chat so far"),
    reply: columnSchema.describe("What is judged"),
    as: columnSchema.default("score").describe("The column for the mark"),
    retry: retrySchema.optional().describe("Who writes a reply again, with the judge's feedback, after a low mark"),
  })
  .superRefine(checkRubric)
  .refine(({ retry, threshold }) => !retry || threshold !== undefined, {
    path: ["threshold"],
    message: "`retry` needs one, to tell a low mark.",
  });

export const judge = defineStep({
  options,
  needs: ({ input, reply, columns, retry }) => [input, reply, ...columns, ...placeholders(retry?.system)],
  adds: ({ as, retry }) => given(as, retry?.reasoning_as),
  models: ({ model, retry }) => given(model, retry?.model),
  perRow: (step) => async (row, context) => {
    const input = turnsIn(row.values, step.input, "user");
    let { values } = row;
    for (let retries = 0; ; retries++) {
      const reply = textIn(values, step.reply);
      const { score, passed, feedback } = await markReply(step, { input, reply, values }, context);
      if (passed) return withCell(values, step.as, score);
      if (!step.retry || retries === step.retry.times) {
        return new Filtered(`marked ${score}, below ${step.threshold}${feedback ? `: ${feedback}` : ""}`);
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
