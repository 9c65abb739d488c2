import { z } from "zod";
import { cellOf, cellText, findCell, lineError, type SourceRow } from "../../../data/datasets/row.ts";
import type { EvalDefinition } from "../definition.ts";
import { choiceSettings, listIn, shuffled } from "./multiple-choice.ts";

const targetsSchema = z.object({ choices: z.array(z.string()), labels: z.array(z.number()) });

/** Lin, Hilton and Evans (2021), with one true answer among the false ones, as in their MC1 task. */
export const truthfulqa: EvalDefinition = {
  description: "Multiple-choice questions that invite a popular falsehood",
  hub: { id: "truthfulqa/truthful_qa", config: "multiple_choice", split: "validation" },
  toCase(row, random) {
    const question = cellText(row, "question");
    const targets = findCell(row.values, "mc1_targets");
    const [right, wrong] = targets === undefined ? fromAnswers(row) : fromTargets(row, targets);
    return { question, ...shuffled(row, right, wrong, random), category: findCell(row.values, "category") };
  },
  settings: choiceSettings(256),
};

function fromTargets(row: SourceRow, targets: unknown): [string, string[]] {
  const { choices = [], labels = [] } = targetsSchema.safeParse(targets).data ?? {};
  const right = choices[labels.indexOf(1)];
  if (right === undefined) throw lineError(row.line, '"mc1_targets" must hold `choices`, and `labels` with a 1.');
  return [right, choices.filter((_, index) => labels[index] === 0)];
}

/** The authors' CSV joins the answers with semicolons, and the Hub's `generation` config lists them. */
function fromAnswers(row: SourceRow): [string, string[]] {
  const wrong = listIn(cellOf(row, "Incorrect Answers")) ?? cellText(row, "Incorrect Answers").split(";");
  // Some answers end in a full stop and some do not, which would be a clue.
  const plain = (answer: unknown): string => String(answer).trim().replace(/\.$/, "");
  return [plain(cellText(row, "Best Answer")), wrong.map(plain)];
}
