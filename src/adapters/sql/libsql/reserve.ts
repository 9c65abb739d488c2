/**
 * Recording that a run has failed takes space, and so does deleting one. For that, the data folder holds a file of
 * nothing. It is only lent, for one write at a time: if it were given up for good, whatever filled the disk would take it.
 */
import { randomBytes } from "node:crypto";
import { appendFileSync, rmSync, statfsSync, statSync } from "node:fs";
import { join } from "node:path";
import type { TunesmithError } from "../../../domain/errors.ts";
import { asDiskFull } from "../../../domain/operations/storage/disk-full.ts";

const RESERVE_FILE = "reserve";
/** Twice what SQLite's log holds before a checkpoint: room to move it into the database, and then to write. */
const RESERVE_BYTES = 8 * 2 ** 20;
const MAX_SHARE_OF_DISK = 1 / 8;
const CHUNK_BYTES = 2 ** 18;

/** SQLITE_IOERR_SHMSIZE means that the index of the write-ahead log could not grow. */
export function asSqliteDiskFull(error: unknown): TunesmithError | undefined {
  return asDiskFull(error, ["SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"]);
}

/** Takes as much of what the reserve lacks as the disk has. */
export function fillReserve(folder: string): void {
  const path = join(folder, RESERVE_FILE);
  const held = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  if (held >= RESERVE_BYTES) return;
  const { blocks, bsize } = statfsSync(folder);
  const lacking = Math.min(RESERVE_BYTES, Math.floor(blocks * bsize * MAX_SHARE_OF_DISK)) - held;
  if (lacking <= 0) return;
  // Zeros would take no space on a file system that compresses.
  const noise = randomBytes(CHUNK_BYTES);
  try {
    for (let left = lacking; left > 0; left -= CHUNK_BYTES) appendFileSync(path, noise.subarray(0, left));
  } catch (error) {
    if (!asDiskFull(error)) throw error;
  }
}

/** The caller fills it again as soon as its write is over. */
export function releaseReserve(folder: string): void {
  rmSync(join(folder, RESERVE_FILE), { force: true });
}

/** If `write` finds the disk full, the reserve is lent to a second attempt. */
export function withReserve<T>(folder: string, write: () => T): T {
  try {
    return write();
  } catch (error) {
    if (!asSqliteDiskFull(error)) throw error;
  }
  return onReserve(folder, write);
}

export function onReserve<T>(folder: string, write: () => T): T {
  releaseReserve(folder);
  try {
    return write();
  } finally {
    fillReserve(folder);
  }
}
