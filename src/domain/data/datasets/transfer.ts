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
