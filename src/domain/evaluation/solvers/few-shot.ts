import { z } from "zod";
import type { Message } from "../../chat/message.ts";
import { lineError } from "../../data/datasets/row.ts";
import { evalColumnsSchema } from "../eval-columns.ts";
import { defineSolver, type TaskState } from "./solver.ts";

/** To stand in for the examples that repeat a row's own question, or have no target. */
const SPARE_EXAMPLES = 64;

/** Every row gets the same examples, as earlier turns, except that none is ever shown its own question. */
export const fewShot = defineSolver({
  options: z.strictObject({
    type: z.literal("few_shot"),
    dataset: z.string().min(1).optional().describe("By default the eval's own"),
    columns: evalColumnsSchema.optional().describe("By default the eval's own"),
    count: z.int().min(1).max(1000).default(5),
  }),
  async create({ count, ...source }, tools) {
    const pool = (await tools.examples(source, count + SPARE_EXAMPLES))
      .filter(({ targets }) => targets.length > 0)
      .map((example) => ({ gist: gistOf(example), turns: turnsOf(example) }));
    return (state) => {
      const own = gistOf(state);
      const shots = pool.filter(({ gist }) => gist !== own).slice(0, count);
      if (shots.length < count) {
        const found = `few_shot needs ${count} examples besides this question, and found ${shots.length}.`;
        throw lineError(state.row.line, `${found} Lower its count, or give it a larger dataset.`);
      }
      const at = state.messages.findIndex(({ role }) => role !== "system");
      return { ...state, messages: state.messages.toSpliced(at, 0, ...shots.flatMap(({ turns }) => turns)) };
    };
  },
});

/** The same for copies of a question that differ in letter case, spacing or the order of their choices. */
function gistOf({ question, choices }: TaskState): string {
  return [question, ...choices.toSorted()].join(" ").toLowerCase().replace(/\s+/g, " ").trim();
}

function turnsOf({ messages, choices, targets: [target = ""] }: TaskState): Message[] {
  const content = choices.length > 0 && /^[A-Z]$/.test(target) ? `ANSWER: ${target}` : target;
  return [...messages.filter(({ role }) => role !== "system"), { role: "assistant", content }];
}
