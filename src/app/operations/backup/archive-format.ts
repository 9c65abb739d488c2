import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import { collectionSchema } from "../../../domain/data/retrieval/collection.ts";
import { documentSchema } from "../../../domain/data/retrieval/document.ts";
import { badBackup } from "../../../domain/operations/backup-manifest.ts";
import type { CollectionChunk, TableRows } from "../../../ports/backup.ts";

/** The folders in a backup. Rows and vectors are numbered parts of gzipped JSON, and artifacts are copied unchanged. */
export const TABLES = "tables/";
export const VECTORS = "vectors/";
export const ARTIFACTS = "artifacts/";

/** The limit on a decompressed part. It is the longest string that Node can hold, so no part we wrote is refused. */
const MAX_PART_BYTES = 2 ** 29;

export interface BackupProgress {
  readonly stage: "checking the file" | "checking rows" | "copying rows" | "copying vectors" | "copying files";
  readonly done: number;
  readonly total: number;
}

/** Receives the progress of a backup or restore. It can stop the work by throwing. */
export type OnBackupProgress = (step: BackupProgress) => void;

const rowsSchema = z.object({
  table: z.string(),
  rows: z.array(z.record(z.string(), z.union([z.string(), z.number(), z.null()]))).min(1),
});

const vectorSchema = z
  .string()
  .transform((text) => new Float32Array(new Uint8Array(Buffer.from(text, "base64")).buffer));

const vectorsSchema = z.object({
  collection: collectionSchema.extend({ changing: z.literal(true).optional() }),
  documents: z.array(documentSchema.extend({ vector: vectorSchema })),
});

export function partName(folder: string, number: number, subject: string): string {
  return `${folder}${String(number).padStart(6, "0")}-${subject}.json.gz`;
}

export function encodePart(part: TableRows | CollectionChunk): Uint8Array {
  const inBase64 = (_: string, value: unknown): unknown =>
    value instanceof Float32Array
      ? Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64")
      : value;
  return gzipSync(JSON.stringify(part, "table" in part ? undefined : inBase64), { level: 1 });
}

export function decodeRows(name: string, content: Uint8Array): TableRows {
  return decode(rowsSchema, name, content);
}

export function decodeVectors(name: string, content: Uint8Array): CollectionChunk {
  return decode(vectorsSchema, name, content);
}

function decode<Part>(schema: z.ZodType<Part>, name: string, content: Uint8Array): Part {
  try {
    return schema.parse(JSON.parse(gunzipSync(content, { maxOutputLength: MAX_PART_BYTES }).toString()));
  } catch (cause) {
    throw badBackup(`${name} cannot be read`, cause);
  }
}
