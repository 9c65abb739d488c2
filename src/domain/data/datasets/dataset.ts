import { z } from "zod";
import { range } from "../../collections.ts";
import { chatFilterSchema } from "../../serving/stored-chat.ts";
import { recipeSchema } from "./recipe.ts";

/** Columns are limited because a table export has a cell for every row and column, which can grow quadratically. */
export const MAX_COLUMNS = 2000;

export const datasetNameSchema = z
  .string()
  .regex(
    /^[A-Za-z0-9][\w.-]{0,99}$/,
    "use up to 100 letters, digits, dots, dashes and underscores, starting with a letter or a digit",
  );

const originSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("upload") }),
  z.object({
    type: z.literal("hub"),
    id: z.string(),
    config: z.string().optional(),
    split: z.string(),
    revision: z.string().optional(),
  }),
  z
    .object({ type: z.literal("derived"), ...recipeSchema.shape })
    .describe("The recipe that made the dataset, with exact source versions"),
  z
    .object({ type: z.literal("eval"), eval: z.string(), source: z.string().optional() })
    .describe("The rows of a named eval"),
  z
    .object({ type: z.literal("pipeline"), run: z.string(), partial: z.boolean() })
    .describe("The first pipeline run that produced these rows. `partial` means that it was run with `limit`"),
  z
    .object({
      type: z.literal("tune"),
      run: z.string(),
      source: z.string().describe("The dataset that the rows were taken from, as `name@version`"),
      part: z.enum(["train", "validation", "test"]),
    })
    .describe("One part of a tune run's data. It is deleted with that run"),
  z.object({ type: z.literal("chats"), filter: chatFilterSchema }).describe("The stored chats that matched the filter"),
]);
export type DatasetOrigin = z.infer<typeof originSchema>;

export const datasetSchema = z.object({
  name: z.string(),
  version: z.string().describe("A hash of the rows, so the same content always has the same version"),
  rows: z.int().describe("The number of rows"),
  columns: z.array(z.string()),
  warnings: z.array(z.string()),
  origin: originSchema.describe("Where this version first came from"),
  created_at: z.iso.datetime(),
});
export type Dataset = z.infer<typeof datasetSchema>;

export const datasetRowSchema = z.object({
  id: z.int().describe("The row's position, from 0"),
  values: z.record(z.string(), z.unknown()),
});
export type DatasetRow = z.infer<typeof datasetRowSchema>;

/** Parses `name`, which means a dataset's newest version, or `name@version`, which means an exact one. */
export function parseDatasetRef(ref: string): { name: string; version?: string } {
  const at = ref.indexOf("@");
  return at < 0 ? { name: ref } : { name: ref.slice(0, at), version: ref.slice(at + 1) };
}

export function pinnedRef({ name, version }: Dataset): string {
  return `${name}@${version}`;
}

export function rowIds({ rows }: Pick<Dataset, "rows">): number[] {
  return range(rows);
}
