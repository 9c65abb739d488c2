import { z } from "zod";
import { range } from "../collections.ts";
import { rendererNameSchema } from "../models/renderers/renderers.ts";
import { Pcg64 } from "../random.ts";

export const positiveInt = z.int32().min(1);

/** The keys of every spec that runs a model over a dataset. */
export const commonSpecShape = {
  dataset: z.string().min(1).describe("`name` for the newest version, or `name@version`"),
  limit: positiveInt.optional().describe("Use a seeded sample of this many rows"),
  seed: z.int().min(0).default(0),
  revision: z
    .string()
    .regex(/^\w[\w-]*([./][\w-]+)*$/, "expected a branch, a tag or a commit")
    .optional()
    .describe("Of a Hub model or a PEFT adapter. Stored as a commit, or as the hash of an adapter's folder"),
  renderer: rendererNameSchema.optional().describe("Chosen from the model by default"),
  prompt_date: z.iso
    .date()
    .optional()
    .describe("For a chat format that states the date, as YYYY-MM-DD. By default, the day of submission"),
  note: z.string().optional(),
};

/** Sampling settings. They have no defaults here, since those depend on the model and on what it is used for. */
export const generationSchema = z.strictObject({
  max_tokens: positiveInt.optional(),
  temperature: z.number().min(0).optional().describe("0 is greedy"),
  top_p: z.number().positive().max(1).optional(),
  top_k: positiveInt.optional(),
  stop: z.array(z.string().min(1)).readonly().optional().describe("Texts that end the answer, and are left out of it"),
});
export type SamplingSettings = z.infer<typeof generationSchema>;

/**
 * The ids of the rows that a spec uses, in order. `limit` takes a random sample, because files are often sorted by
 * label.
 */
export function selectRows(rowCount: number, { limit, seed }: { limit?: number; seed: number }): number[] {
  if (limit === undefined || limit >= rowCount) return range(rowCount);
  const chosen = new Pcg64(seed).permutation(rowCount).slice(0, limit);
  return chosen.sort((a, b) => a - b);
}
