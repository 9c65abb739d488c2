import { chunks } from "../../collections.ts";
import { meanOf } from "../../statistics/moments.ts";
import { formatCount } from "../../text/quantities.ts";
import { casesWith } from "../case.ts";
import { answerLogitsRequest, logitDiffOf } from "../circuits/logit-difference.ts";
import type { Figure } from "../figure.ts";
import { vectorOf } from "../nd-array.ts";
import { defineOperation, operationOptions } from "./operation.ts";

const BATCH = 8;
const PROMPTS_SHOWN = 24;
const LABEL_CHARS = 48;

interface PromptLogitDiff {
  readonly where: string;
  readonly text: string;
  readonly correct: string;
  readonly incorrect: string;
  readonly logit_diff: number;
}

/** The correct answer's logit minus the incorrect one's, at the last position: the log of the odds between them. */
export const logitDiff = defineOperation({
  options: operationOptions("logit_diff", {}),
  inputs: () => ["correct", "incorrect"],

  async run(_, { cases, inspector, signal, progress }) {
    const rows: PromptLogitDiff[] = [];
    for (const batch of chunks(casesWith(cases, "correct", "incorrect"), BATCH)) {
      const requests = batch.map((question) => answerLogitsRequest(question, question.tokens));
      const differences = (await inspector.run(requests, signal)).map(logitDiffOf);
      for (const [i, { where, text, correct, incorrect }] of batch.entries()) {
        rows.push({
          where,
          text,
          correct: correct.text,
          incorrect: incorrect.text,
          logit_diff: differences[i] as number,
        });
      }
      await progress(rows.length, cases.length);
    }
    const values = rows.map((row) => row.logit_diff);
    return {
      summary: { mean: meanOf(values), accuracy: meanOf(values.map((value) => Number(value > 0))), values },
      data: { prompts: rows },
      tensors: { values: vectorOf(Float32Array.from(values)) },
      figures: [bars(rows)],
    };
  },
});

function bars(rows: readonly PromptLogitDiff[]): Figure {
  const some = rows.length > PROMPTS_SHOWN;
  const ranked = rows.toSorted((a, b) => b.logit_diff - a.logit_diff);
  const shown = some ? [...ranked.slice(0, PROMPTS_SHOWN / 2), ...ranked.slice(-PROMPTS_SHOWN / 2)] : rows;
  const preferred = rows.filter((row) => row.logit_diff > 0).length;
  return {
    kind: "bars",
    title: "Does the model prefer the correct answer?",
    caption:
      `It does on ${formatCount(preferred)} of ${formatCount(rows.length)} prompts, where the bar is positive. A difference of 1 ` +
      `makes the correct answer 2.7 times as likely as the other.${some ? " These are the best and the worst." : ""}`,
    valueLabel: "Logit difference",
    bars: shown.map(({ where, text, logit_diff }) => {
      const label = text.length > LABEL_CHARS ? `${text.slice(0, LABEL_CHARS)}…` : text;
      return { label: some ? `${where}: ${label}` : label, value: logit_diff };
    }),
  };
}
