import { z } from "zod";
import type { Message } from "../../chat/message.ts";
import { lineError } from "../../data/datasets/row.ts";
import { evalColumnsSchema } from "../eval-columns.ts";
import { defineSolver, type TaskState } from "./solver.ts";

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
