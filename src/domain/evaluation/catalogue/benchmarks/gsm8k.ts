import { cellText, lineError } from "../../../data/datasets/row.ts";
import type { EvalDefinition } from "../definition.ts";

/** Cobbe et al. (2021). Its `answer` is a worked solution, with the number after "####". */
export const gsm8k: EvalDefinition = {
  description: "Grade-school word problems with a numeric answer (GSM8K)",
  hub: { id: "openai/gsm8k", config: "main", split: "test" },
  toCase(row) {
    const question = cellText(row, "question");
    const answer = cellText(row, "answer").split("####").at(-1)?.replaceAll(",", "").trim() ?? "";
    if (!/^-?\d+(\.\d+)?$/.test(answer)) throw lineError(row.line, '"answer" must end in a number, as in "#### 18".');
    return { question, answer };
  },
  settings: {
    columns: { input: "question", target: "answer" },
    solvers: [
      {
        type: "prompt_template",
        template: '{{ prompt }}\n\nWork it out step by step. End with a line that reads "ANSWER: " and the number.',
      },
    ],
    scorers: ["numeric"],
    generation: { max_tokens: 1024 },
  },
};
