import pg from "pg";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import { asDiskFull } from "../../../domain/operations/storage/disk-full.ts";

/**
 * SQLSTATEs that say nothing against the statement: a broken connection, a server that is stopping, starting, full of
 * clients or no longer the primary, a session that it ended for idling, and the loser of a deadlock.
 */
const TRANSIENT_SQLSTATES = /^(080|57|53300|25006|25P03|40001|40P01)/;

/** Node names the system call that failed. pg's own errors have only their wording. */
function isNetworkFault(error: unknown): boolean {
  if (error instanceof AggregateError) return error.errors.some(isNetworkFault);
  if (!(error instanceof Error)) return false;
  return "syscall" in error || /terminated|timeout|not queryable|socket disconnected/i.test(error.message);
}

export function isTransient(error: unknown): boolean {
  return error instanceof pg.DatabaseError ? TRANSIENT_SQLSTATES.test(error.code ?? "") : isNetworkFault(error);
}

function asPostgresDiskFull(error: unknown): TunesmithError | undefined {
  return asDiskFull(error, ["53100"], "PostgreSQL's disk is full");
}

export function connectionFailure(server: string, cause: unknown): TunesmithError {
  const [code, advice] = isTransient(cause)
    ? (["storage_unavailable", "See that it is running there, and try again."] as const)
    : (["invalid_config", "Check DATABASE_URL, or the variable that database.url_env names."] as const);
  const message = `Cannot connect to ${server} (${messageOf(cause)}). ${advice}`;
  return asPostgresDiskFull(cause) ?? new TunesmithError(code, message, { cause });
}

/** Any other error is a bug, and is left as it is. */
export function statementFailure(server: string, cause: unknown): unknown {
  if (!isTransient(cause)) return asPostgresDiskFull(cause) ?? cause;
  const message = `A query to ${server} was cut off (${messageOf(cause)}). Try again.`;
  return new TunesmithError("storage_unavailable", message, { cause });
}
