import pg from "pg";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import { asDiskFull } from "../../../domain/operations/storage/disk-full.ts";

/**
 * SQLSTATEs for which the statement is not at fault: a broken connection; a server that is stopping, starting, out of
 * connections or no longer the primary; a session ended for idling; and a deadlock or serialization failure.
 */
const TRANSIENT_SQLSTATES = /^(080|57|53300|25006|25P03|40001|40P01)/;

/** Node's network errors name a system call, but pg's own can only be recognised by their messages. */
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

/** Translates a transient failure or a full disk into our own error. Any other error is a bug, and is left as it is. */
export function statementFailure(server: string, cause: unknown): unknown {
  if (!isTransient(cause)) return asPostgresDiskFull(cause) ?? cause;
  const message = `A query to ${server} was cut off (${messageOf(cause)}). Try again.`;
  return new TunesmithError("storage_unavailable", message, { cause });
}
