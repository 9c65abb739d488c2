import { z } from "zod";
import type { Tokens } from "../chat/tokens.ts";
import { invalidSpec } from "../validation.ts";

/** The optional fields of a prompt, which an operation can require of every case. */
export type CaseField = "correct" | "incorrect" | "corrupted" | "label";

/** A text with its token ids, and the decoded text of each token in `pieces`. */
export interface TokenizedText {
  readonly text: string;
  readonly tokens: Tokens;
  readonly pieces: readonly string[];
}

/** A one-token answer that should, or should not, follow a prompt. */
export interface AnswerToken {
  readonly token: number;
  readonly text: string;
}

/** One tokenized prompt of an analysis. A field that an operation lists in `inputs` is set in every case. */
export interface AnalysisCase extends TokenizedText {
  /** The case's location for error messages, such as `prompts[2]` or `line 14`. */
  readonly where: string;
  /** The index of the first token of the target, or of a chat's last reply. Absent for a bare prompt. */
  readonly targetStart?: number;
  readonly correct?: AnswerToken;
  readonly incorrect?: AnswerToken;
  /** The corrupted prompt. It has as many tokens as the case if an operation requires this field. */
  readonly corrupted?: TokenizedText;
  readonly label?: string;
}

export type CaseWith<Field extends CaseField> = AnalysisCase & Required<Pick<AnalysisCase, Field>>;

/** Narrows cases to those with the given fields. A spec whose cases lack them was refused at submission. */
export function casesWith<Field extends CaseField>(
  cases: readonly AnalysisCase[],
  ...fields: Field[]
): CaseWith<Field>[] {
  return cases.map((each) => {
    const missing = fields.find((field) => each[field] === undefined);
    if (missing) throw new Error(`${each.where} has no ${missing}, which the operation did not list in its inputs.`);
    return each as CaseWith<Field>;
  });
}

export const shownSchema = z.int().min(0).default(0).describe("Which prompt to show token by token, counted from 0");

export function shownCase(cases: readonly AnalysisCase[], index: number): AnalysisCase {
  const found = cases[index];
  if (found) return found;
  throw invalidSpec(`prompt is ${index}, but the prompts run from 0 to ${cases.length - 1}.`);
}
