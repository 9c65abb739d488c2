import { z } from "zod";
import type { Message } from "../../../chat/message.ts";
import { fillTemplate, placeholders, templateSchema } from "../../datasets/row-template.ts";
import { askingShape, columnSchema, defineStep } from "./step.ts";

export const generate = defineStep({
  options: z.strictObject({
    type: z.literal("generate"),
    ...askingShape,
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
