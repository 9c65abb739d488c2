import { cellText, findCell, lineError } from "../../../data/datasets/row.ts";
import type { EvalDefinition } from "../definition.ts";
import { choiceSettings, lettered, listIn } from "./multiple-choice.ts";

const LETTERS = ["A", "B", "C", "D"];

/** Hendrycks et al. (2021). Its choices keep their order, since some refer to others: "both A and B". */
export const mmlu: EvalDefinition = {
  description: "Multiple-choice exam questions in 57 subjects (MMLU)",
  hub: { id: "cais/mmlu", config: "all", split: "test" },
  toCase(row) {
    if (findCell(row.values, "question") === undefined) {
      const advice = "The authors' CSV files have no header: put question,A,B,C,D,answer above the first line.";
      throw lineError(row.line, `the row has no "question". ${advice}`);
    }
    const listed = listIn(findCell(row.values, "choices"))?.map(String);
    const choices = listed ?? LETTERS.map((letter) => cellText(row, letter));
    const answer = cellText(row, "answer").trim().toUpperCase();
    const right = /^\d$/.test(answer) ? Number(answer) : LETTERS.indexOf(answer);
    if (choices[right] === undefined) {
      throw lineError(row.line, `"answer" is ${answer}. It must be a choice's letter, or its index from 0.`);
    }
    return {
      question: cellText(row, "question"),
      ...lettered(choices, right),
      subject: findCell(row.values, "subject"),
    };
  },
  settings: choiceSettings(256),
};
