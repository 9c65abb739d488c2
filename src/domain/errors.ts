/** The code of each error that a caller can act on. Codes are public: add new ones, but never rename one. */
export type ErrorCode =
  | "invalid_config"
  | "invalid_request"
  | "invalid_spec"
  | "invalid_data"
  | "unknown_model"
  | "unknown_dataset"
  | "unsupported_model"
  | "model_too_large"
  | "not_found"
  | "conflict"
  | "too_large"
  | "unauthorized"
  | "forbidden"
  | "rate_limited"
  | "queue_full"
  | "disk_full"
  /** The database or the object store did not answer. Trying again later may work. */
  | "storage_unavailable"
  | "not_ready"
  | "hub_unreachable"
  | "diverged"
  | "provider_failed"
  | "budget_exceeded"
  /** A client could not reach the service, or the server that answered was not tunesmith. */
  | "server_unreachable"
  /** The training back end lost its in-memory state. The run recovers from its last checkpoint. */
  | "backend_crashed";

/** One problem in a user's input, with its location, such as `line 12` or `generation.max_tokens`. */
export interface Fault {
  readonly where: string;
  readonly message: string;
}

/** An expected error, whose message says what is wrong, where, and what to do. Any other error is a bug. */
export class TunesmithError extends Error {
  override readonly name = "TunesmithError";
  readonly code: ErrorCode;
  readonly faults: readonly Fault[];

  constructor(code: ErrorCode, message: string, options: { faults?: readonly Fault[]; cause?: unknown } = {}) {
    super(message, { cause: options.cause });
    this.code = code;
    this.faults = options.faults ?? [];
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is TunesmithError {
  return error instanceof TunesmithError && codes.includes(error.code);
}

export function messageOf(error: unknown): string {
  // When a host has several addresses, as localhost does, Node wraps the failures in an error with no message.
  if (error instanceof AggregateError && error.message === "" && error.errors.length > 0)
    return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** Returns the result of `work`, or undefined if it throws `invalid_data`. */
export function unlessInvalid<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (hasCode(error, "invalid_data")) return undefined;
    throw error;
  }
}

/** Resolves to the result of `work`, or to undefined if it rejects with one of these codes. */
export function orUndefined<T>(work: Promise<T>, ...codes: ErrorCode[]): Promise<T | undefined> {
  return work.catch((error: unknown) => (hasCode(error, ...codes) ? undefined : Promise.reject(error)));
}

/** Returns the result of `work`. Whatever it throws is rethrown with this code, and with `prefix` before its message. */
export function rethrowAs<T>(code: ErrorCode, prefix: string, work: () => T): T {
  try {
    return work();
  } catch (cause) {
    throw new TunesmithError(code, `${prefix}: ${messageOf(cause)}`, { cause });
  }
}

/** An error as plain data, which can pass between processes. Only a `TunesmithError` has a code. */
export interface SerializedError {
  readonly message: string;
  readonly code?: ErrorCode;
  readonly faults?: readonly Fault[];
}

export function serializeError(error: unknown): SerializedError {
  const message = messageOf(error);
  return error instanceof TunesmithError ? { message, code: error.code, faults: error.faults } : { message };
}

export function deserializeError({ message, code, faults }: SerializedError): Error {
  return code ? new TunesmithError(code, message, { faults }) : new Error(message);
}
