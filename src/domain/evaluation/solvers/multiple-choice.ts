import { z } from "zod";
import { lineError } from "../../data/datasets/row.ts";
import { templateSchema } from "../../data/datasets/row-template.ts";
import { Pcg64 } from "../../random.ts";
import { sum } from "../../statistics/moments.ts";
import { specError } from "../../validation.ts";
import { defineSolver, rewritePrompt, type TaskState } from "./solver.ts";

const LETTERS = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"];
const TEMPLATE = '{{ prompt }}\n\n{{ choices }}\n\nEnd your reply with "ANSWER:" and one letter: {{ letters }}.';

/** The notations in which a target can name a choice. Each function returns the choice's index. */
const NOTATIONS = {
  letter: (target) => LETTERS.indexOf(target.replace(/^\((.)\)$/, "$1").toUpperCase()),
  text: (target, choices) => choices.findIndex((choice) => choice.trim() === target),
  from_0: (target) => Number(target || Number.NaN),
  from_1: (target) => Number(target) - 1,
} satisfies Record<string, (target: string, choices: readonly string[]) => number>;
type TargetNotation = keyof typeof NOTATIONS;
const notationSchema = z.enum(Object.keys(NOTATIONS) as TargetNotation[]);
const MEANINGS: Record<TargetNotation, string> = {
  letter: "a choice's letter",
  text: "a choice's text",
  from_0: "a position counted from 0",
  from_1: "a position counted from 1",
};

/** Matches a letter that is not part of a word. Chinese and Japanese put no spaces around such a letter. */
const LONE_LETTER = /(?<![\p{LC}\d'’])\p{LC}(?![\p{LC}\d'’])/gu;
/** The first letter of the Latin, Greek and Cyrillic alphabets, in capitals and in small letters. */
const FIRST_LETTERS = ["A\u0391\u0410", "a\u03b1\u0430"];
/** Two digits joined by a comma or a short word, as in "1 and 2". */
const JOINED_DIGITS = /(?<![\p{LC}\d.,/])([1-9])\)?(?:, | ?& ?| ?\p{L}{1,5} ?)\(?([1-9])(?![\d/]|[.,]\d)/u;
const REFERENCE = new RegExp(
  [
    String.raw`\b(?:the|as|listed|all|none) (?:above|below)\b(?!-)|\b(?:all|none|both|neither|either|any) of (?:these|them|those)\b`,
    String.raw`\b(?:above|below|previous|preceding|first|second|third|last|other)(?: two| three)? (?:options?|choices?|answers?)\b`,
    String.raw`\b(?:options?|choices?|answers?|both|neither|either|only|not|except|same as) \(?(?:[b-h1-9]\b|a\b(?! \w))`,
    String.raw`^[a-h] only\b|(?:^| )\([a-h]\)|\bthe (?:former|latter|foregoing|preceding)\W*$|^(?:both|neither)\W*$`,
  ].join("|"),
  "i",
);

/** Lists the choices under the question, and turns the targets into their letters. */
export const multipleChoice = defineSolver({
  options: z.strictObject({
    type: z.literal("multiple_choice"),
    template: templateSchema.default(TEMPLATE),
    shuffle: z
      .boolean()
      .default(false)
      .describe("Shuffle each row's choices by the seed, unless they refer to each other"),
    target: notationSchema.optional().describe("How targets name a choice. Needed when the targets fit two ways"),
  }),
  formatsQuestion: true,
  create:
    ({ template, shuffle, target }) =>
    (state) => {
      const { row, choices } = state;
      if (choices.length < 2 || choices.length > LETTERS.length) {
        throw lineError(row.line, `multiple_choice needs 2 to 26 choices, not ${choices.length}. See columns.choices.`);
      }
      const notation = target ?? notationOf([state], "solvers");
      const right = positions(state, notation);
      if (!right) {
        const fault = `the target "${state.targets.join('", "')}" is none of the ${choices.length} choices`;
        throw lineError(
          row.line,
          `${fault}, read as \`target: ${notation}\`. Correct it, or that multiple_choice option.`,
        );
      }
      const listed = [...choices.entries()];
      const order = shuffle && !referToEachOther(choices) ? new Pcg64(state.seed).shuffle(listed) : listed;
      const shown = order.map(([, choice]) => choice);
      const letters = LETTERS.slice(0, shown.length);
      const targets = letters.filter((_, at) => right.some((position) => position === order[at]?.[0]));
      return rewritePrompt({ ...state, choices: shown, targets }, template, {
        choices: shown.map((choice, at) => `${letters[at]}) ${choice}`).join("\n"),
        letters: letters.join(", "),
      });
    },
});

/** Whether any choice refers to others, either in English words or by naming two choice letters or positions. */
function referToEachOther(choices: readonly string[]): boolean {
  const namesTwo = (found: number[]): boolean => new Set(found.filter((position) => position in choices)).size > 1;
  return choices.some((choice) => {
    const lone = choice.match(LONE_LETTER) ?? [];
    const lettered = FIRST_LETTERS.map((firsts) =>
      [...firsts].flatMap((first) => lone.map((letter) => letter.charCodeAt(0) - first.charCodeAt(0))),
    );
    const numbered = (JOINED_DIGITS.exec(choice) ?? []).slice(1).map((digit) => Number(digit) - 1);
    return REFERENCE.test(choice) || [...lettered, numbered].some(namesTwo);
  });
}

/** Infers the notation that fits the most targets. Throws if a conflicting notation fits nearly as many. */
export function notationOf(states: readonly TaskState[], where: string): TargetNotation {
  const keyed = states.filter(({ targets, choices }) => targets.length > 0 && choices.length > 0);
  const readings = notationSchema.options.map((notation) => {
    const named = keyed.map((state) => positions(state, notation)?.join());
    return { notation, named, fits: named.filter(Boolean).length };
  });
  const best = readings.reduce((a, b) => (b.fits > a.fits ? b : a));
  const lead = leadNeeded(keyed);
  const rivals = readings.filter(
    ({ named, fits }) => best.fits - fits < lead && named.some((found, at) => found && found !== best.named[at]),
  );
  if (rivals.length === 0) return best.notation;
  const ways = readings
    .filter((reading) => reading === best || rivals.includes(reading))
    .map(({ notation }) => `\`target: ${notation}\` if each is ${MEANINGS[notation]}`);
  const fault = "the targets can be read in more than one way, and too few rows tell which";
  throw specError(`${where}.target`, `${fault}. Give multiple_choice ${ways.join(", or ")}.`);
}

/**
 * How many more rows the best notation must fit than any other. Only targets that name the first or last choice
 * distinguish 0-based from 1-based positions. Far fewer such rows than chance predicts may just be typos.
 */
function leadNeeded(states: readonly TaskState[]): number {
  const expected = sum(states.map(({ choices }) => 1 / choices.length));
  return Math.max(1, expected / 4);
}

function positions({ targets, choices }: TaskState, notation: TargetNotation): number[] | undefined {
  const found = targets.map((target) => NOTATIONS[notation](target.trim(), choices));
  return found.every((position) => position in choices) ? found : undefined;
}
