/**
 * The reserve is a filler file in the data folder. On a full disk it is deleted to make room for recording a failed run
 * or deleting one. It is refilled right after each such write, or whatever filled the disk would take the space.
 */
import { randomBytes } from "node:crypto";
import { appendFileSync, rmSync, statfsSync, statSync } from "node:fs";
import { join } from "node:path";
import type { TunesmithError } from "../../../domain/errors.ts";
import { asDiskFull } from "../../../domain/operations/storage/disk-full.ts";

const RESERVE_FILE = "reserve";
/** Twice the size of SQLite's log at a checkpoint: room to move the log into the database, and then to write. */
const RESERVE_BYTES = 8 * 2 ** 20;
const MAX_SHARE_OF_DISK = 1 / 8;
const CHUNK_BYTES = 2 ** 18;

/** SQLITE_IOERR_SHMSIZE means that the index of the write-ahead log could not grow. */
export function asSqliteDiskFull(error: unknown): TunesmithError | undefined {
  return asDiskFull(error, ["SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"]);
}

/** Grows the reserve file to its full size, or as far as the free disk space allows. */
export function fillReserve(folder: string): void {
  const path = join(folder, RESERVE_FILE);
  const held = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  if (held >= RESERVE_BYTES) return;
  const { blocks, bsize } = statfsSync(folder);
  const lacking = Math.min(RESERVE_BYTES, Math.floor(blocks * bsize * MAX_SHARE_OF_DISK)) - held;
  if (lacking <= 0) return;
  // Use random bytes, because zeros would take no space on a file system that compresses.
  const noise = randomBytes(CHUNK_BYTES);
  try {
    for (let left = lacking; left > 0; left -= CHUNK_BYTES) appendFileSync(path, noise.subarray(0, left));
  } catch (error) {
    if (!asDiskFull(error)) throw error;
  }
}

/** Deletes the reserve file. The caller must refill it as soon as its write is done. */
export function releaseReserve(folder: string): void {
  rmSync(join(folder, RESERVE_FILE), { force: true });
}

/** Runs `write`, and if the disk is full, runs it once more in the space freed by the reserve file. */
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
