import { z } from "zod";
import { textOf } from "../../chat/message.ts";
import { templateSchema } from "../../data/datasets/row-template.ts";
import { passages } from "../../data/retrieval/document.ts";
import { searchSchema } from "../../data/retrieval/search.ts";
import { defineSolver, fillFromRow, rewritePrompt } from "./solver.ts";

/** Adds a system message, or appends to an existing one, because many chat formats allow only one. */
export const systemMessage = defineSolver({
  options: z.strictObject({ type: z.literal("system_message"), template: templateSchema }),
  create:
    ({ template }) =>
    (state) => {
      const [first, ...rest] = state.messages;
      const [earlier, turns] = first?.role === "system" ? [[textOf(first)], rest] : [[], state.messages];
      const content = [...earlier, fillFromRow(template, state)].join("\n\n");
      return { ...state, messages: [{ role: "system", content }, ...turns] };
    },
});

export const promptTemplate = defineSolver({
  options: z.strictObject({ type: z.literal("prompt_template"), template: templateSchema }),
  formatsQuestion: true,
  create:
    ({ template }) =>
    (state) =>
      rewritePrompt(state, template),
});

const CHAIN_OF_THOUGHT_TEMPLATE =
  '{{ prompt }}\n\nWork through this step by step. Then end with a line that starts with "ANSWER:".';

export const chainOfThought = defineSolver({
  options: z.strictObject({
    type: z.literal("chain_of_thought"),
    template: templateSchema.default(CHAIN_OF_THOUGHT_TEMPLATE),
  }),
  create:
    ({ template }) =>
    (state) =>
      rewritePrompt(state, template),
});

const RETRIEVAL_TEMPLATE = "Use these passages to answer.\n\n{{ context }}\n\n{{ prompt }}";

/** Retrieves the documents that are most similar to the question, and puts them in the prompt. */
export const retrieve = defineSolver({
  options: z.strictObject({
    type: z.literal("retrieve"),
    ...searchSchema.shape,
    query: templateSchema.default("{{ question }}"),
    template: templateSchema
      .regex(/\{\{\s*context\s*\}\}/, "put {{ context }} where the passages go.")
      .default(RETRIEVAL_TEMPLATE),
  }),
  create:
    ({ query, template, ...settings }, { search }) =>
    async (state) => {
      const matches = await search(settings, fillFromRow(query, state, { question: state.question }));
      return rewritePrompt(state, template, { context: passages(matches) });
    },
});
