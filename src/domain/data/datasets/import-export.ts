import { z } from "zod";
import { REPO_ID } from "../../models/hub.ts";
import { datasetNameSchema } from "./dataset.ts";

export const exportFormatSchema = z.enum(["jsonl", "csv", "parquet"]);
export type ExportFormat = z.infer<typeof exportFormatSchema>;

export const hubImportSchema = z.strictObject({
  name: datasetNameSchema,
  id: z.string().max(200).regex(REPO_ID, "expected a Hub id such as openai/gsm8k, not a URL or a path"),
  config: z.string().min(1).optional().describe('By default the only one, or the one called "default"'),
  split: z.string().min(1).optional().describe('By default the only one, or "train"'),
  limit: z.int().min(1).optional().describe("Stop after this many rows, and download no further files"),
});
export type HubImport = z.infer<typeof hubImportSchema>;

/** What the user can say about a file that its content does not show. */
export interface FileOptions {
  /** Detected from the content when absent. */
  readonly format?: string;
  /** Of text that has no byte-order mark, by a name in the WHATWG Encoding Standard. UTF-8 when absent. */
  readonly encoding?: string;
  /** Whether a table's first row names its columns. When absent it must, and one that looks like data is refused. */
  readonly header?: boolean;
  /** The name of a workbook's sheet, or its position from 1. The first when absent. */
  readonly sheet?: string;
}
