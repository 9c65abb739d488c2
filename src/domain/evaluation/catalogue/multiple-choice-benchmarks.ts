import { z } from "zod";
import { cellOf, cellText, findCell, lineError, type RowValues, type SourceRow } from "../../data/datasets/row.ts";
import type { Pcg64 } from "../../random.ts";
import { parseJson } from "../../text/json.ts";
import type { EvalDefinition, EvalSettings } from "./definition.ts";

const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/** The eval settings for rows that have a `question`, `choices`, and the correct choice's letter as `answer`. */
function choiceSettings(max_tokens: number): EvalSettings {
  return {
    columns: { input: "question", choices: "choices", target: "answer" },
    solvers: [{ type: "multiple_choice", target: "letter" }],
    scorers: ["choice"],
    generation: { max_tokens },
  };
}

function lettered(choices: readonly string[], right: number): RowValues {
  return { choices, answer: LETTERS[right] };
}

/** Shuffles the choices of a dataset that lists the right answer first, where always answering A would score 100%. */
function shuffled(row: SourceRow, right: string, wrong: readonly string[], random: Pcg64): RowValues {
  const [first = "", ...rest] = [right, ...wrong].map((choice) => choice.trim());
  const others = [...new Set(rest)].filter((choice) => choice !== "" && choice !== first);
  if (others.length === 0) throw lineError(row.line, "there is no wrong answer to choose from. Add one.");
  const choices = random.shuffle([first, ...others]);
  return lettered(choices, choices.indexOf(first));
}

/** Reads a list from a cell. In a table such as a CSV file, the list is JSON text. */
function listIn(cell: unknown): unknown[] | undefined {
  const list = typeof cell === "string" ? parseJson(cell) : cell;
  return Array.isArray(list) ? list : undefined;
}

const SPELLINGS = [/^(true|yes|1)$/i, /^(false|no|0)$/i];

/** BoolQ (Clark et al., 2019). SuperGLUE's copy names the answer column `label`. */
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

/** GPQA Diamond (Rein et al., 2023). */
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

const MMLU_LETTERS = ["A", "B", "C", "D"];

/** MMLU (Hendrycks et al., 2021). Choices are not shuffled, because some refer to others, as in "both A and B". */
export const mmlu: EvalDefinition = {
  description: "Multiple-choice exam questions in 57 subjects (MMLU)",
  hub: { id: "cais/mmlu", config: "all", split: "test" },
  toCase(row) {
    if (findCell(row.values, "question") === undefined) {
      const advice = "The authors' CSV files have no header: put question,A,B,C,D,answer above the first line.";
      throw lineError(row.line, `the row has no "question". ${advice}`);
    }
    const listed = listIn(findCell(row.values, "choices"))?.map(String);
    const choices = listed ?? MMLU_LETTERS.map((letter) => cellText(row, letter));
    const answer = cellText(row, "answer").trim().toUpperCase();
    const right = /^\d$/.test(answer) ? Number(answer) : MMLU_LETTERS.indexOf(answer);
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

const targetsSchema = z.object({ choices: z.array(z.string()), labels: z.array(z.number()) });

/** The MC1 task of TruthfulQA (Lin, Hilton and Evans, 2021), which has one true answer among false ones. */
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
  // Remove final full stops, because only some answers have one and that would hint at the right answer.
  const plain = (answer: unknown): string => String(answer).trim().replace(/\.$/, "");
  return [plain(cellText(row, "Best Answer")), wrong.map(plain)];
}
