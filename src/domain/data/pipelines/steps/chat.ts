import { z } from "zod";
import { type Message, textOf, withThinking } from "../../../chat/message.ts";
import { applyThinkPolicy, stripThinking } from "../../../chat/think-tags.ts";
import { findCell, textOfCell } from "../../datasets/row.ts";
import { fillTemplate, placeholders, templateSchema } from "../../datasets/row-template.ts";
import { definedNames, keepSchema, messagesIn, onlyColumns } from "./cells.ts";
import { columnSchema, defineStep } from "./step.ts";

export const chat = defineStep({
  options: z.strictObject({
    type: z.literal("chat"),
    input: columnSchema.describe("The question, or the chat so far"),
    reply: columnSchema,
    system: templateSchema
      .optional()
      .describe("A system prompt for the rows. That of the generating model is never copied"),
    reasoning: z
      .union([z.boolean(), columnSchema])
      .default(false)
      .describe("False strips reasoning, true keeps what the replies hold, and a column's name reads it from there"),
    keep: keepSchema,
  }),
  needs: ({ input, reply, system, reasoning, keep }) => [
    ...definedNames(input, reply, typeof reasoning === "string" ? reasoning : undefined),
    ...placeholders(system),
    ...keep,
  ],
  adds: ({ keep }) => [...keep, "messages"],
  replaces: () => true,
  perRow:
    ({ input, reply, system, reasoning, keep }) =>
    ({ values }) => {
      const thinking = typeof reasoning === "string" ? textOfCell(findCell(values, reasoning)).trim() : "";
      const replies = messagesIn(values, reply, "assistant");
      const turns = [
        ...messagesIn(values, input, "user").filter(({ role }) => !system || role !== "system"),
        ...replies.map((turn, index) =>
          thinking && index === replies.length - 1 ? withReasoning(turn, thinking) : turn,
        ),
      ];
      const opening: Message[] = system ? [{ role: "system", content: fillTemplate(system, values) }] : [];
      // Stripping also detects a reply that is only reasoning, so it runs even when the reasoning is kept.
      const stripped = applyThinkPolicy(turns, "strip");
      const messages = [...opening, ...(reasoning ? applyThinkPolicy(turns, "allow") : stripped)];
      return { ...onlyColumns(values, keep), messages };
    },
});

function withReasoning(reply: Message, thinking: string): Message {
  return { ...reply, content: withThinking(thinking, stripThinking(textOf(reply))) };
}
