import { cellText, findCell, lineError } from "../../../data/datasets/row.ts";
import type { EvalDefinition } from "../definition.ts";
import { choiceSettings, lettered } from "./multiple-choice.ts";

const SPELLINGS = [/^(true|yes|1)$/i, /^(false|no|0)$/i];

/** Clark et al. (2019). SuperGLUE's copy calls the answer `label`. */
export const boolq: EvalDefinition = {
  description: "Yes-or-no questions about a passage (BoolQ)",
  hub: { id: "google/boolq", split: "validation" },
  toCase(row) {
    const question = `${cellText(row, "passage")}\n\nQuestion: ${cellText(row, "question").replace(/\??\s*$/, "?")}`;
    const column = findCell(row.values, "label") === undefined ? "answer" : "label";
    const answer = cellText(row, column).trim();
    const right = SPELLINGS.findIndex((spelling) => spelling.test(answer));
    if (right < 0) throw lineError(row.line, `"${column}" is ${answer}. It must be true or false.`);
    return { question, ...lettered(["Yes", "No"], right) };
  },
  settings: choiceSettings(256),
};
