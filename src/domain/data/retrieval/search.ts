import { z } from "zod";
import type { DocumentMatch } from "./document.ts";
import { filterSchema } from "./filter.ts";

const limits = {
  k: z.int().min(1).max(1000).default(4).describe("The most documents to return"),
  where: filterSchema.optional(),
  min_score: z.number().min(-1).max(1).optional().describe("Leaves out documents that are less similar"),
};

export const querySchema = z.strictObject({
  text: z.string().regex(/\S/, "there is no text to search for."),
  ...limits,
});
export type CollectionQuery = z.input<typeof querySchema>;

/** The keys that the pipeline step, the solver and the tool share. */
export const searchSchema = z.strictObject({
  collection: z.string().min(1).describe("A name, or name@revision"),
  ...limits,
});
export type SearchSettings = z.infer<typeof searchSchema>;

/** The best match first. Blank text matches nothing. */
export type SearchFunction = (settings: SearchSettings, text: string, signal?: AbortSignal) => Promise<DocumentMatch[]>;
