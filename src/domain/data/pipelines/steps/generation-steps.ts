import { z } from "zod";
import { type Message, textOf, thinkingOf, withThinking } from "../../../chat/message.ts";
import { extractThinking, hasThinkTag } from "../../../chat/think-tags.ts";
import { holdsChat } from "../../datasets/chat-cells.ts";
import { conditionHolds, conditionSchema } from "../../datasets/condition.ts";
import { findCell, isBlank, textOfCell } from "../../datasets/row.ts";
import { fillTemplate, placeholders, templateSchema } from "../../datasets/row-template.ts";
import { columnsTested } from "./basic-steps.ts";
import { messagesIn, withCell } from "./cells.ts";
import { columnSchema, defineStep, modelCallShape } from "./step.ts";

export const generate = defineStep({
  options: z.strictObject({
    type: z.literal("generate"),
    ...modelCallShape,
    system: templateSchema.optional().describe("In place of the model's own system prompt"),
    prompt: templateSchema,
    as: columnSchema.describe("The column for the reply"),
    reasoning_as: columnSchema.optional().describe("A column for the model's reasoning, which the reply never holds"),
  }),
  needs: ({ system, prompt }) => placeholders(system, prompt),
  adds: ({ as, reasoning_as }) => (reasoning_as === undefined ? [as] : [as, reasoning_as]),
  models: ({ model }) => [model],
  perRow:
    ({ model, generation, system, prompt, as, reasoning_as }) =>
    async ({ values }, { ask }) => {
      const messages: Message[] = [{ role: "user", content: fillTemplate(prompt, values) }];
      if (system !== undefined) messages.unshift({ role: "system", content: fillTemplate(system, values) });
      const { text, reasoning = "" } = await ask(model, messages, { generation });
      return { ...values, [as]: text, ...(reasoning_as !== undefined && { [reasoning_as]: reasoning }) };
    },
});

export const rewrite = defineStep({
  options: z.strictObject({
    type: z.literal("rewrite"),
    ...modelCallShape,
    column: columnSchema.describe("A text, or a chat whose replies are rewritten"),
    instruction: templateSchema,
    where: z
      .array(conditionSchema)
      .default([])
      .describe("Rewrite only if all of these hold. In a chat, a condition on `column` tests each reply"),
  }),
  needs: ({ column, instruction, where }) => [column, ...placeholders(instruction), ...columnsTested(where)],
  models: ({ model }) => [model],
  perRow:
    ({ model, generation, column, instruction, where }) =>
    async ({ values }, { ask }) => {
      /** Rewrites a text, or returns undefined to keep it. The model never sees or changes the reasoning. */
      async function revise(whole: string): Promise<string | undefined> {
        const { thinking, text } = hasThinkTag(whole) ? extractThinking(whole) : { thinking: "", text: whole };
        const seen = withCell(values, column, text);
        if (isBlank(text) || !where.every((condition) => conditionHolds(condition, seen))) return undefined;
        const revised = await ask(model, [rewriteRequest(fillTemplate(instruction, values), text)], { generation });
        return thinking ? `<think>${thinking}</think>${revised.text}` : revised.text;
      }

      async function reviseReply(message: Message): Promise<Message> {
        const text = message.role === "assistant" ? await revise(textOf(message)) : undefined;
        return text === undefined ? message : { ...message, content: withThinking(thinkingOf(message), text) };
      }

      const cell = findCell(values, column);
      if (isBlank(cell)) return values;
      if (!holdsChat({ line: 0, values }, column, "user") && !holdsChat({ line: 0, values }, column, "assistant")) {
        return withCell(values, column, (await revise(textOfCell(cell))) ?? cell);
      }
      const before = messagesIn(values, column, Array.isArray(cell) ? "user" : "assistant");
      const after: Message[] = [];
      for (const message of before) after.push(await reviseReply(message));
      return after.every((message, index) => message === before[index]) ? values : withCell(values, column, after);
    },
});

function rewriteRequest(instruction: string, text: string): Message {
  const rules = "Change nothing else. Answer with the rewritten text alone.";
  return { role: "user", content: `Rewrite the text below. ${instruction}\n${rules}\n\nText:\n${text}` };
}
