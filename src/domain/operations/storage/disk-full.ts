import { isRecord } from "../../collections.ts";
import { hasCode, TunesmithError } from "../../errors.ts";

const SERVER_DISK_FULL = "The server's disk is full";
const SYSTEM_CODES = new Map<unknown, string>([
  ["ENOSPC", SERVER_DISK_FULL],
  ["EDQUOT", "The server's disk quota is used up"],
]);
const ADVICE = "Free some space, such as by deleting old runs or datasets. Then try again, or resume the run.";

/**
 * Returns a `disk_full` error if this error, or any of its causes, reports a full disk. An adapter passes the codes
 * that its database driver uses for that, and the `summary` with which to report them.
 */
export function asDiskFull(
  error: unknown,
  driverCodes: readonly unknown[] = [],
  summary = SERVER_DISK_FULL,
): TunesmithError | undefined {
  for (let cause = error; isRecord(cause); cause = cause.cause) {
    if (hasCode(cause, "disk_full")) return cause;
    const what = driverCodes.includes(cause.code) ? summary : SYSTEM_CODES.get(cause.code);
    if (what) return new TunesmithError("disk_full", `${what}. Nothing saved has been lost. ${ADVICE}`, { cause });
  }
  return undefined;
}
