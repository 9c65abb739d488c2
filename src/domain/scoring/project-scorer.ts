import { z } from "zod";
import type { Score } from "./score.ts";
import type { Answer, ScorerValueRange } from "./scorers/scorer.ts";

/** What a custom scorer returns. True counts as 1 and false as 0, and null leaves the sample unscored. */
export type Verdict = boolean | number | null | Score;

/** A scorer written as a function. By default its values range from 0 to 1, and 1 is a pass. */
export interface ScorerFunction extends Partial<ScorerValueRange> {
  readonly score: (answer: Answer, signal: AbortSignal) => Verdict | Promise<Verdict>;
}

/** The default export of a module in `scorers/`. */
export type ProjectScorer = ScorerFunction | ScorerFunction["score"];

export const projectScorerSchema: z.ZodType<ScorerFunction> = z.preprocess(
  (written) => (typeof written === "function" ? { score: written } : written),
  z.strictObject({
    score: z.custom<ScorerFunction["score"]>((score) => typeof score === "function", "expected a function."),
    min: z.number().optional(),
    max: z.number().optional(),
    pass: z.number().nullable().optional(),
  }),
);
