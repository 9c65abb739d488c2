import { lineError, type RowValues, type SourceRow } from "../../../data/datasets/row.ts";
import type { Pcg64 } from "../../../random.ts";
import type { EvalSettings } from "../definition.ts";

const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/** For rows of `question`, `choices` and the right one's letter as `answer`. */
export function choiceSettings(max_tokens: number): EvalSettings {
  return {
    columns: { input: "question", choices: "choices", target: "answer" },
    solvers: [{ type: "multiple_choice", target: "letter" }],
    scorers: ["choice"],
    generation: { max_tokens },
  };
}

export function lettered(choices: readonly string[], right: number): RowValues {
  return { choices, answer: LETTERS[right] };
}

/** For sets that always list the right answer first, where a model that only ever says A would be perfect. */
export function shuffled(row: SourceRow, right: string, wrong: readonly string[], random: Pcg64): RowValues {
  const [first = "", ...rest] = [right, ...wrong].map((choice) => choice.trim());
  const others = [...new Set(rest)].filter((choice) => choice !== "" && choice !== first);
  if (others.length === 0) throw lineError(row.line, "there is no wrong answer to choose from. Add one.");
  const choices = random.shuffle([first, ...others]);
  return lettered(choices, choices.indexOf(first));
}

/** A list, or its JSON, which is how a table holds one. */
export function listIn(cell: unknown): unknown[] | undefined {
  if (typeof cell !== "string") return Array.isArray(cell) ? cell : undefined;
  try {
    const parsed: unknown = JSON.parse(cell);
    return Array.isArray(parsed) ? parsed : undefined;
  } catch {
    return undefined;
  }
}
