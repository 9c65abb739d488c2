import { z } from "zod";
import { type Message, textOf } from "../../chat/message.ts";
import { lineError } from "../../data/datasets/row.ts";
import { templateSchema } from "../../data/datasets/row-template.ts";
import { passages } from "../../data/retrieval/document.ts";
import { searchSchema } from "../../data/retrieval/search.ts";
import { evalColumnsSchema } from "../eval-columns.ts";
import { defineSolver, fillFromRow, rewritePrompt, type TaskState } from "./solver.ts";

/** Extra examples to load, which replace those that repeat a row's own question or have no target. */
const SPARE_EXAMPLES = 64;

/** Adds the same examples to every row as earlier turns, except that a row is never shown its own question. */
export const fewShot = defineSolver({
  options: z.strictObject({
    type: z.literal("few_shot"),
    dataset: z.string().min(1).optional().describe("The dataset of examples. By default the eval's"),
    columns: evalColumnsSchema.optional().describe("The examples' columns. By default the eval's"),
    count: z.int().min(1).max(1000).default(5),
  }),
  async create({ count, ...source }, services) {
    const pool = (await services.examples(source, count + SPARE_EXAMPLES))
      .filter(({ targets }) => targets.length > 0)
      .map((example) => ({ key: questionKey(example), turns: turnsOf(example) }));
    return (state) => {
      const own = questionKey(state);
      const shots = pool.filter(({ key }) => key !== own).slice(0, count);
      if (shots.length < count) {
        const found = `few_shot needs ${count} examples besides this question, and found ${shots.length}.`;
        throw lineError(state.row.line, `${found} Lower its count, or give it a larger dataset.`);
      }
      const at = state.messages.findIndex(({ role }) => role !== "system");
      return { ...state, messages: state.messages.toSpliced(at, 0, ...shots.flatMap(({ turns }) => turns)) };
    };
  },
});

/** A key that is equal for copies of a question that differ only in case, spacing or the order of their choices. */
function questionKey({ question, choices }: TaskState): string {
  return [question, ...choices.toSorted()].join(" ").toLowerCase().replace(/\s+/g, " ").trim();
}

function turnsOf({ messages, choices, targets: [target = ""] }: TaskState): Message[] {
  const content = choices.length > 0 && /^[A-Z]$/.test(target) ? `ANSWER: ${target}` : target;
  return [...messages.filter(({ role }) => role !== "system"), { role: "assistant", content }];
}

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
