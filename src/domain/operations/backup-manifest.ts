import { z } from "zod";
import { TunesmithError } from "../errors.ts";

export const BACKUP_FORMAT = 1;
export const MANIFEST = "manifest.json";

const manifestSchema = z.object({
  format: z.literal(BACKUP_FORMAT),
  /** The version of tunesmith that wrote the backup. */
  tunesmith: z.string(),
  created_at: z.iso.datetime(),
  /** The migrations that had been applied to the database, which define the schema of the rows. */
  migrations: z.array(z.string()).min(1),
  /** The number of rows in each table. */
  rows: z.record(z.string(), z.int()),
  collections: z.array(z.string()),
});
export type BackupManifest = z.infer<typeof manifestSchema>;

export function readManifest(value: unknown): BackupManifest {
  const format = z.object({ format: z.int() }).safeParse(value).data?.format ?? 0;
  if (format > BACKUP_FORMAT) throw newerBackup();
  const { data } = manifestSchema.safeParse(value);
  if (data) return data;
  throw badBackup(`its ${MANIFEST} is not a manifest`);
}

export function newerBackup(): TunesmithError {
  return new TunesmithError("invalid_data", "A newer tunesmith made this backup. Upgrade, then restore it.");
}

export function badBackup(fault: string, cause?: unknown): TunesmithError {
  const message = `This is not a whole tunesmith backup: ${fault}. Copy it again, or use another.`;
  return new TunesmithError("invalid_data", message, { cause });
}
