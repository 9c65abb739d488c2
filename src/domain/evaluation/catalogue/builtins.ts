import { cellText, lineError } from "../../data/datasets/row.ts";
import { bias } from "../probes/bias.ts";
import { factuality } from "../probes/factuality.ts";
import { instructionFollowing } from "../probes/instruction-following.ts";
import { logic } from "../probes/logic.ts";
import { systemPrompt } from "../probes/system-prompt.ts";
import type { EvalDefinition } from "./definition.ts";
import { boolq, gpqa, mmlu, truthfulqa } from "./multiple-choice-benchmarks.ts";

/** GSM8K (Cobbe et al., 2021). The `answer` column is a worked solution, with the final number after "####". */
const gsm8k: EvalDefinition = {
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

/** MATH (Hendrycks et al., 2021), in the 500-problem test split of Lightman et al. (2023). */
const math500: EvalDefinition = {
  description: "Competition mathematics with answers in LaTeX (MATH-500)",
  hub: { id: "HuggingFaceH4/MATH-500", split: "test" },
  settings: {
    columns: { input: "problem", target: "answer" },
    solvers: [
      {
        type: "prompt_template",
        template: "{{ prompt }}\n\nWork it out step by step, and put the final answer in \\boxed{}.",
      },
    ],
    scorers: ["math"],
    generation: { max_tokens: 2048 },
  },
};

/** IFEval (Zhou et al., 2023). The scorer reads each row's `instruction_id_list` and `kwargs`. */
const ifeval: EvalDefinition = {
  description: "Instructions that a program can check (IFEval)",
  hub: { id: "google/IFEval", split: "train" },
  settings: {
    columns: { input: "prompt" },
    scorers: [
      { type: "ifeval", name: "prompt_strict" },
      { type: "ifeval", name: "prompt_loose", mode: "loose" },
      { type: "ifeval", name: "instruction_strict", level: "instruction" },
      { type: "ifeval", name: "instruction_loose", level: "instruction", mode: "loose" },
    ],
    generation: { max_tokens: 1280 },
  },
};

export const PROBES = {
  logic,
  factuality,
  bias,
  instruction_following: instructionFollowing,
  system_prompt: systemPrompt,
} satisfies Record<string, EvalDefinition>;

export const BUILTIN_EVALS: Readonly<Record<string, EvalDefinition>> = {
  gsm8k,
  math500,
  ifeval,
  truthfulqa,
  mmlu,
  gpqa,
  boolq,
  ...PROBES,
};
