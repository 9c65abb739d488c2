import { z } from "zod";

export const pipelineResultSchema = z.object({
  dataset: z.string().describe("name@version. Runs that give the same rows give the same version"),
  counts: z.object({ written: z.int(), failed: z.int(), filtered: z.int() }),
  partial: z.boolean().describe("Whether `limit` left out some of the source"),
  usage: z.object({
    calls: z.int().describe("Replies behind the rows"),
    reused: z.int().describe("Those of them that an earlier run got"),
    cost: z.number().nullable().describe("US dollars, of the rest. Null if the cost of any is unknown"),
  }),
  estimate: z
    .object({ source_rows: z.int(), written: z.int(), calls: z.int(), cost: z.number().nullable() })
    .optional()
    .describe("Of a trial: its figures scaled to the whole source, with reused replies at their first cost"),
});
export type PipelineResult = z.infer<typeof pipelineResultSchema>;
