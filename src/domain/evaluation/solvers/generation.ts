import { z } from "zod";
import { listCell } from "../../data/datasets/chat-cells.ts";
import { templateSchema } from "../../data/datasets/row-template.ts";
import { appendMessage, defineSolver, fillFromRow, generateIfUnanswered, rewritePrompt } from "./solver.ts";

export const generate = defineSolver({
  options: z.strictObject({ type: z.literal("generate") }),
  create: () => generateIfUnanswered,
});

const CRITIQUE = "Check your answer. List any mistakes in it, or say that there are none.";
const REVISE = "Now answer the question again, in the form that it asks for, and correct any mistakes that you found.";

export const selfCritique = defineSolver({
  options: z.strictObject({
    type: z.literal("self_critique"),
    critique: templateSchema.default(CRITIQUE),
    revise: templateSchema.default(REVISE),
  }),
  create:
    ({ critique, revise }) =>
    async (state, generate) => {
      const draft = await generateIfUnanswered(state, generate);
      const criticised = await generate(appendMessage(draft, "user", fillFromRow(critique, state)));
      return generate(appendMessage(criticised, "user", fillFromRow(revise, state)));
    },
});

export const multiTurn = defineSolver({
  options: z
    .strictObject({
      type: z.literal("multi_turn"),
      turns: z.array(templateSchema).min(1).optional().describe("What the user says after each reply"),
      column: z.string().min(1).optional().describe("The column with each row's own list of turns"),
    })
    .refine(({ turns, column }) => (turns === undefined) !== (column === undefined), "set either turns or column."),
  create:
    ({ turns = [], column }) =>
    async (start, generate) => {
      const followUps =
        column === undefined ? turns.map((turn) => fillFromRow(turn, start)) : listCell(start.row, column);
      let state = await generateIfUnanswered(start, generate);
      for (const turn of followUps) state = await generate(appendMessage(state, "user", turn));
      return state;
    },
});

/**
 * Asks the row's question and its counterpart in separate conversations, so that neither reply affects the other. The
 * two conversations are then concatenated for the scorers and the saved sample.
 */
export const paired = defineSolver({
  options: z.strictObject({
    type: z.literal("paired"),
    column: z.string().min(1).describe("The column with the second prompt, which replaces the last user message"),
  }),
  create:
    ({ column }) =>
    async (state, generate) => {
      const counterpart = rewritePrompt(state, `{{ ${column} }}`);
      const first = await generate(state);
      const second = await generate(counterpart);
      return { ...second, messages: [...first.messages, ...second.messages.slice(-2)] };
    },
});
