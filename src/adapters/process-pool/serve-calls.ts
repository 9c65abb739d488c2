import type { PoolCall } from "../../ports/process-pool.ts";
import { type SentError, toSentError } from "../processes/sent-error.ts";

/** Undefined for a call that ran out of time. */
export type PoolReply = { readonly result: unknown } | { readonly error: SentError } | undefined;

/** The pool's side inside each of its processes. */
export function serveCalls(
  answer: (call: PoolCall) => Promise<{ result: unknown } | undefined>,
): (call: PoolCall) => Promise<PoolReply> {
  process.title = "tunesmith pool";
  // Ctrl-C signals the whole process group, and it is the service that decides what to do about it.
  process.on("SIGINT", () => {});
  return (call) => answer(call).catch((error: unknown) => ({ error: toSentError(error) }));
}
