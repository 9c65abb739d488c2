import { z } from "zod";
import { lineError } from "../../datasets/row.ts";
import { templateSchema } from "../../datasets/row-template.ts";
import { Pcg64 } from "../../random/pcg64.ts";
import { defineSolver, reword, type TaskState } from "./solver.ts";

const LETTERS = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"];
const TEMPLATE = '{{ prompt }}\n\n{{ choices }}\n\nEnd your reply with "ANSWER:" and one letter: {{ letters }}.';

/** The ways in which a target names a choice, each giving its position. Of two that fit, the earlier is meant. */
const NOTATIONS = {
  letter: (target) => LETTERS.indexOf(target.replace(/^\((.)\)$/, "$1").toUpperCase()),
  text: (target, choices) => choices.findIndex((choice) => choice.trim() === target),
  from_0: (target) => Number(target || Number.NaN),
  from_1: (target) => Number(target) - 1,
} satisfies Record<string, (target: string, choices: readonly string[]) => number>;
type Notation = keyof typeof NOTATIONS;
const notationSchema = z.enum(Object.keys(NOTATIONS) as Notation[]);

/** Lists the choices under the question, and turns the targets into their letters. */
export const multipleChoice = defineSolver({
  options: z.strictObject({
    type: z.literal("multiple_choice"),
    template: templateSchema.default(TEMPLATE),
    shuffle: z.boolean().default(false).describe("In an order drawn from the seed and the row"),
    target: notationSchema.optional().describe("How targets name a choice. By default, the way that fits most rows"),
  }),
  wordsQuestion: true,
  create:
    ({ template, shuffle, target }) =>
    (state) => {
      const { row, choices } = state;
      if (choices.length < 2 || choices.length > LETTERS.length) {
        throw lineError(row.line, `multiple_choice needs 2 to 26 choices, not ${choices.length}. See columns.choices.`);
      }
      const notation = target ?? notationOf([state]);
      const right = positions(state, notation);
      if (!right) {
        const fault = `the target "${state.targets.join('", "')}" is none of the ${choices.length} choices`;
        throw lineError(
          row.line,
          `${fault}, read as \`target: ${notation}\`. Correct it, or that multiple_choice option.`,
        );
      }
      const listed = [...choices.entries()];
      const order = shuffle ? new Pcg64(state.seed).shuffle(listed) : listed;
      const shown = order.map(([, choice]) => choice);
      const letters = LETTERS.slice(0, shown.length);
      const targets = letters.filter((_, at) => right.some((position) => position === order[at]?.[0]));
      return reword({ ...state, choices: shown, targets }, template, {
        choices: shown.map((choice, at) => `${letters[at]}) ${choice}`).join("\n"),
        letters: letters.join(", "),
      });
    },
});

/** One row cannot tell: among the choices 1, 2 and 3, the target 2 may be a text or a position. */
export function notationOf(states: readonly TaskState[]): Notation {
  const fits = (notation: Notation): number => states.filter((state) => positions(state, notation)).length;
  return notationSchema.options.reduce((best, notation) => (fits(notation) > fits(best) ? notation : best));
}

function positions({ targets, choices }: TaskState, notation: Notation): number[] | undefined {
  const found = targets.map((target) => NOTATIONS[notation](target.trim(), choices));
  return found.every((position) => position in choices) ? found : undefined;
}
