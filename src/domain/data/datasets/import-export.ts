import { z } from "zod";
import { REPO_ID } from "../../models/hub.ts";
import { chatFilterSchema } from "../../serving/stored-chat.ts";
import { datasetNameSchema } from "./dataset.ts";

export const exportFormatSchema = z.enum(["jsonl", "csv", "parquet"]);
export type DatasetExportFormat = z.infer<typeof exportFormatSchema>;

export const hubImportSchema = z.strictObject({
  name: datasetNameSchema,
  id: z.string().max(200).regex(REPO_ID, "expected a Hub id such as openai/gsm8k, not a URL or a path"),
  config: z.string().min(1).optional().describe('The Hub config. By default the only one, or the one called "default"'),
  split: z.string().min(1).optional().describe('The Hub split. By default the only one, or "train"'),
  limit: z.int().min(1).optional().describe("Stop after this many rows, and download no further files"),
});
export type HubImport = z.infer<typeof hubImportSchema>;

/** Names one split of a dataset on the Hub. */
export type HubSplit = Pick<HubImport, "id" | "config" | "split">;

/** Options for reading an uploaded file, for what cannot be detected from its content. */
export interface FileReadOptions {
  /** The file format. By default it is detected from the content. */
  readonly format?: string;
  /** The encoding of text that has no byte-order mark, named as in the WHATWG Encoding Standard. UTF-8 by default. */
  readonly encoding?: string;
  /** Whether a table's first row is a header. By default it must be, and a row that looks like data is refused. */
  readonly header?: boolean;
  /** The name of the workbook sheet to read, or its position from 1. The first sheet by default. */
  readonly sheet?: string;
}

export const datasetFromChatsSchema = z.strictObject({ name: datasetNameSchema, ...chatFilterSchema.shape });
export type DatasetFromChatsRequest = z.infer<typeof datasetFromChatsSchema>;
