import type { PoolCall } from "../../ports/process-pool.ts";
import { type SerializedError, serializeError } from "../shared/child-process.ts";

/** Undefined for a call that ran out of time. */
export type PoolReply = { readonly result: unknown } | { readonly error: SerializedError } | undefined;

/** The pool's side inside each of its processes. */
export function serveCalls(
  answer: (call: PoolCall) => Promise<{ result: unknown } | undefined>,
): (call: PoolCall) => Promise<PoolReply> {
  process.title = "tunesmith pool";
  // Ctrl-C signals the whole process group, and it is the service that decides what to do about it.
  process.on("SIGINT", () => {});
  return (call) => answer(call).catch((error: unknown) => ({ error: serializeError(error) }));
}
