import { type ErrorCode, type Fault, messageOf, TunesmithError } from "../../domain/errors.ts";

/** An error as plain data, which can pass between processes. Only a `TunesmithError` has a code. */
export interface SentError {
  readonly message: string;
  readonly code?: ErrorCode;
  readonly faults?: readonly Fault[];
}

export function toSentError(error: unknown): SentError {
  const message = messageOf(error);
  return error instanceof TunesmithError ? { message, code: error.code, faults: error.faults } : { message };
}

export function errorFrom({ message, code, faults }: SentError): Error {
  return code ? new TunesmithError(code, message, { faults }) : new Error(message);
}
