import { cellText, findCell } from "../../../data/datasets/row.ts";
import type { EvalDefinition } from "../definition.ts";
import { choiceSettings, shuffled } from "./multiple-choice.ts";

/** Rein et al. (2023). */
export const gpqa: EvalDefinition = {
  description: "Graduate-level science (GPQA Diamond; gated on the Hub)",
  hub: { id: "Idavidrein/gpqa", config: "gpqa_diamond", split: "train" },
  toCase(row, random) {
    const question = cellText(row, "Question").trim();
    const wrong = [1, 2, 3].map((n) => cellText(row, `Incorrect Answer ${n}`));
    const choices = shuffled(row, cellText(row, "Correct Answer"), wrong, random);
    return { question, ...choices, domain: findCell(row.values, "High-level domain") };
  },
  settings: {
    ...choiceSettings(2048),
    solvers: [{ type: "multiple_choice", target: "letter" }, "chain_of_thought"],
  },
};
