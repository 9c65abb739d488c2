import { z } from "zod";
import { TunesmithError } from "../../errors.ts";
import { pinnedEmbedderSchema } from "../../models/embedding-model.ts";
import { datasetNameSchema } from "../datasets/dataset.ts";
import { documentIdSchema, newDocumentSchema } from "./document.ts";
import { filterSchema } from "./filter.ts";

export const collectionSchema = z.object({
  name: z.string(),
  embedder: pinnedEmbedderSchema,
  dimensions: z.int(),
  documents: z.int().describe("The number of documents"),
  revision: z.string().describe("A hash of the embedder and the documents, whatever order they came in"),
  created_at: z.string(),
});
export type Collection = z.infer<typeof collectionSchema>;

export const newCollectionSchema = z.strictObject({
  name: datasetNameSchema,
  embedder: z.string().min(1).optional().describe("An embedding model. It cannot be changed later"),
});
export type NewCollection = z.infer<typeof newCollectionSchema>;

export const addFromDatasetSchema = z.strictObject({
  dataset: z.string().min(1),
  column: z.string().min(1).default("text"),
  id_column: z.string().min(1).optional(),
  metadata: z.array(z.string().min(1)).optional().describe("Columns to keep. By default all the others"),
});
export type AddFromDatasetRequest = z.infer<typeof addFromDatasetSchema>;

export const addFromListSchema = z.strictObject({
  documents: z.array(z.union([newDocumentSchema.shape.text, newDocumentSchema])).min(1),
});
export type AddDocumentsRequest = z.input<typeof addFromListSchema | typeof addFromDatasetSchema>;

export const addDocumentsResultSchema = collectionSchema.extend({
  added: z.int(),
  replaced: z.int(),
  unchanged: z.int(),
});
export type AddDocumentsResult = z.infer<typeof addDocumentsResultSchema>;

export const deleteDocumentsRequestSchema = z
  .strictObject({ ids: z.array(documentIdSchema).optional(), where: filterSchema.optional() })
  .refine(({ ids, where }) => (ids === undefined) !== (where === undefined), "Give either ids or where.")
  .refine(({ where }) => !where || Object.keys(where).length > 0, "An empty where would delete every document.");
export type DeleteDocumentsRequest = z.infer<typeof deleteDocumentsRequestSchema>;

export const deleteDocumentsResultSchema = collectionSchema.extend({ deleted: z.int() });
export type DeleteDocumentsResult = z.infer<typeof deleteDocumentsResultSchema>;

/** Refuses a vector of the wrong length. Every vector store calls this, so that all give the same error. */
export function checkDimensions(
  { name, dimensions }: Pick<Collection, "name" | "dimensions">,
  vector: Float32Array,
): void {
  if (vector.length === dimensions) return;
  const found = `The collection "${name}" holds vectors of ${dimensions} dimensions, and this one has ${vector.length}.`;
  throw new TunesmithError("invalid_data", `${found} Its embedder has changed: put it back, or make a new collection.`);
}
