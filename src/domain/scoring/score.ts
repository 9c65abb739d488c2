import { z } from "zod";
import { matchCountsSchema } from "../statistics/corpus.ts";

export const scoreSchema = z.object({
  value: z.number().nullable().describe("Null when the scorer could not judge the reply"),
  extracted: z.string().nullish().describe("The answer that was read from the reply. Null if none could be"),
  reason: z.string().optional(),
  details: z.unknown().optional().describe("Any JSON, such as a judge's verdicts"),
  counts: matchCountsSchema.optional().describe("What the row adds to a score over the corpus, such as bleu"),
  cost: z.number().nullish().describe("The cost of the judge's calls, in US dollars. Null when unknown"),
});

export type Score = z.infer<typeof scoreSchema>;
