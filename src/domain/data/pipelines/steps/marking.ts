import { z } from "zod";
import type { Message } from "../../../chat/message.ts";
import { stripThinking } from "../../../chat/think-tags.ts";
import { textToGrade } from "../../../scoring/judging/judge-prompt.ts";
import { type Rubric, rubricShape } from "../../../scoring/judging/rubric-options.ts";
import { askForVerdicts } from "../../../scoring/scorers/rubric.ts";
import type { RowValues } from "../../datasets/row.ts";
import { type RowContext, rowFailure } from "./step.ts";

/** A rubric whose verdicts are written out, which is the only way that a step can ask a model. */
export const markingShape = {
  ...rubricShape,
  format: z.enum(["xml", "json"]).default("xml").describe("Of the verdict that the judge is asked for"),
};

export interface Mark {
  /** On the rubric's own scale. */
  readonly score: number;
  /** True where the rubric has no threshold. */
  readonly passed: boolean;
  readonly feedback: string | undefined;
}

const detailsSchema = z.object({ score: z.number() });

/** Marks a reply as the `rubric` scorer does in an eval. A verdict that cannot be read fails the row. */
export async function markReply(
  rubric: Rubric,
  { input, reply, values }: { input: readonly Message[]; reply: string; values: RowValues },
  { ask }: RowContext,
): Promise<Mark> {
  const material = textToGrade(rubric, { input, output: stripThinking(reply), targets: [], choices: [], values });
  const { value, reason, details } = await askForVerdicts(rubric, material, async ({ model, messages, generation }) => {
    const { text } = await ask(model, messages, { generation });
    return { text, truncated: false, cost: null };
  });
  if (value === null) throw rowFailure(reason ?? "The judge gave no verdict.");
  const passed = rubric.threshold === undefined || value === 1;
  return { score: detailsSchema.parse(details).score, passed, feedback: reason };
}
