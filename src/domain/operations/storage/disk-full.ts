import { isRecord } from "../../collections.ts";
import { hasCode, TunesmithError } from "../../errors.ts";

const SERVER = "The server's disk is full";

/** By the code that the system, SQLite or PostgreSQL gives. */
const FULL = new Map<unknown, string>([
  ["ENOSPC", SERVER],
  ["EDQUOT", "The server's disk quota is used up"],
  ["SQLITE_FULL", SERVER],
  // The index of the write-ahead log could not grow.
  ["SQLITE_IOERR_SHMSIZE", SERVER],
  ["53100", "PostgreSQL's disk is full"],
]);

const ADVICE = "Free some space, such as by deleting old runs or datasets. Then try again, or resume the run.";

/** `disk_full`, if a full disk is at the root of an error, whatever it was taken for on the way up. */
export function asDiskFull(error: unknown): TunesmithError | undefined {
  for (let cause = error; isRecord(cause); cause = cause.cause) {
    if (hasCode(cause, "disk_full")) return cause;
    const what = FULL.get(cause.code);
    if (what) return new TunesmithError("disk_full", `${what}. Nothing saved has been lost. ${ADVICE}`, { cause });
  }
  return undefined;
}
