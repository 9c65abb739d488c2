import { z } from "zod";

/** Text that every vector store keeps intact. SQLite ends text at a NUL, and a lone surrogate has no UTF-8 form. */
export const storableText = z
  .string()
  .regex(/^[^\0\p{Surrogate}]*$/u, "this has a NUL or half a surrogate pair, so it is not plain text. Remove it.");

export const metadataValueSchema = z.union(
  [storableText, z.number(), z.boolean()],
  "expected text, a number or a boolean.",
);
export type MetadataValue = z.infer<typeof metadataValueSchema>;

export const documentIdSchema = storableText.min(1).max(512);

export const documentSchema = z.strictObject({
  id: documentIdSchema,
  text: storableText.regex(/\S/, "there is no text to embed."),
  metadata: z.record(storableText, metadataValueSchema),
});
export type Document = z.infer<typeof documentSchema>;

export const newDocumentSchema = documentSchema.extend({
  id: documentIdSchema
    .optional()
    .describe("Replaces any document with this id. By default a hash of the text and metadata"),
  metadata: documentSchema.shape.metadata.default({}),
});
export type NewDocument = z.infer<typeof newDocumentSchema>;

export const matchSchema = documentSchema.extend({ score: z.number().describe("Cosine similarity, from -1 to 1") });
export type DocumentMatch = z.infer<typeof matchSchema>;

/** Formats search results for a prompt, numbered so that the model can cite them. */
export function passages(matches: readonly DocumentMatch[]): string {
  return matches.map(({ text }, i) => `[${i + 1}] ${text}`).join("\n\n");
}
