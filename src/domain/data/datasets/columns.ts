import { z } from "zod";
import { chatDefaultsSchema } from "../../models/chat-defaults.ts";
import { didYouMean } from "../../text/nearest.ts";
import { specError } from "../../validation.ts";
import { findColumn } from "./row.ts";
import { recognisedShape } from "./shape-names.ts";

export const columnsSchema = z.strictObject({
  input: z.string().min(1).describe("The column with the user's text, or with a list of messages"),
  target: z.string().min(1).optional().describe("The column with the expected reply"),
});
export type ColumnMapping = z.infer<typeof columnsSchema>;

export const columnsWithTargetsSchema = columnsSchema
  .extend({
    // This is a separate key because a list under `target` means one reply whose text is that list's JSON.
    targets: z.string().min(1).optional().describe("The column with a list of replies, any of which is correct"),
  })
  .refine(({ target, targets }) => target === undefined || targets === undefined, "set target or targets, not both.");

type ChatColumns = z.infer<typeof columnsWithTargetsSchema> & { text?: undefined };
type TextColumns = { text: string; input?: undefined; target?: undefined; targets?: undefined };

/** The columns of supervised training: those of a chat, or one of raw text. It is one object, so that it is one form. */
export const chatOrTextColumnsSchema = z
  .strictObject({
    ...columnsWithTargetsSchema.shape,
    input: columnsSchema.shape.input.optional(),
    text: z.string().min(1).optional().describe("In place of the others, a column of documents to learn as raw text"),
  })
  .refine(({ target, targets }) => target === undefined || targets === undefined, "set target or targets, not both.")
  .refine(({ text, input, target, targets }) => text === undefined || (input ?? target ?? targets) === undefined, {
    path: ["text"],
    message: "raw text has no input or target. Set this key alone, or leave it out.",
  })
  .refine((columns): columns is ChatColumns | TextColumns => (columns.text ?? columns.input) !== undefined, {
    path: ["input"],
    message: "this key is required.",
  });

/** The spec keys that say how dataset rows become chats. Every spec that reads a dataset includes them. */
export const rowMappingSchema = z.object({
  columns: columnsSchema.optional().describe("The columns to use. Not needed if the rows have a known shape"),
  system_prompt: chatDefaultsSchema.shape.system_prompt,
});
export type RowMapping = z.infer<typeof rowMappingSchema>;

/** Refuses a spec's `columns` if they do not fit the dataset's column names. No rows need to be read. */
export function checkColumns(columns: ColumnMapping | undefined, available: readonly string[]): void {
  if (columns === undefined && !recognisedShape(available)) {
    const advice = "Say which columns to use, as in `columns: {input: text, target: label}`.";
    const asText = "`sft` can also learn a column as raw text, with `columns: {text: NAME}`.";
    throw specError(
      "columns",
      `the rows are not chats (they have no "messages" column, nor another known shape). ${advice} ${describeColumns(available)} ${asText}`,
    );
  }
  checkColumnNames(columns ?? {}, available);
}

/** Throws unless the dataset has every column that a spec's `columns` names. */
export function checkColumnNames(
  columns: Partial<Record<string, string | readonly string[]>>,
  available: readonly string[],
): void {
  for (const [key, names] of Object.entries(columns)) requireColumns(`columns.${key}`, [names ?? []].flat(), available);
}

/** Refuses the spec's `key` if it names a column that the dataset lacks. */
export function requireColumns(key: string, names: readonly string[], available: readonly string[]): void {
  const missing = names.find((name) => findColumn(name, available) === undefined);
  if (missing === undefined) return;
  throw specError(
    key,
    `there is no column "${missing}".${didYouMean(missing, available)} ${describeColumns(available)}`,
  );
}

export function describeColumns(available: readonly string[]): string {
  return `The dataset has: ${available.join(", ")}.`;
}
