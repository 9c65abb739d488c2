import { type SerializedError, serializeError } from "../../domain/errors.ts";
import type { PoolCall } from "../../ports/process-pool.ts";

/** What a pool process sends back for a call. Undefined means that the call ran out of time. */
export type PoolReply = { readonly result: unknown } | { readonly error: SerializedError } | undefined;

/** Makes the function that handles calls inside each process of the pool. */
export function serveCalls(
  answer: (call: PoolCall) => Promise<{ result: unknown } | undefined>,
): (call: PoolCall) => Promise<PoolReply> {
  process.title = "tunesmith pool";
  // Ctrl-C signals the whole process group. A pool process ignores it, so that the service decides when it stops.
  process.on("SIGINT", () => {});
  return (call) => answer(call).catch((error: unknown) => ({ error: serializeError(error) }));
}
