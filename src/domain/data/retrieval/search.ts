import { z } from "zod";
import type { DocumentMatch } from "./document.ts";
import { filterSchema } from "./filter.ts";

const limits = {
  k: z.int().min(1).max(1000).default(4).describe("The most documents to return"),
  where: filterSchema.optional(),
  min_score: z.number().min(-1).max(1).optional().describe("The lowest cosine similarity to return"),
};

export const querySchema = z.strictObject({
  text: z.string().regex(/\S/, "there is no text to search for."),
  ...limits,
});
export type CollectionQuery = z.input<typeof querySchema>;

/** The search settings that the retrieval pipeline step, solver and tool all take. */
export const searchSchema = z.strictObject({
  collection: z.string().min(1).describe("A name, or name@revision"),
  ...limits,
});
export type SearchSettings = z.infer<typeof searchSchema>;

/** Searches a collection and returns the matches, best first. Blank text matches nothing. */
export type DocumentSearch = (settings: SearchSettings, text: string, signal?: AbortSignal) => Promise<DocumentMatch[]>;
