import type { FastifyReply } from "fastify";
import { TunesmithError } from "../../domain/errors.ts";

/** Aborted once nobody is waiting for the reply. */
export function hangUpSignal(reply: FastifyReply): AbortSignal {
  const hungUp = new AbortController();
  const abort = (): void => hungUp.abort(new TunesmithError("invalid_request", "The client hung up."));
  // The client may have left while the request waited for its turn, or for its key to be checked.
  if (reply.raw.destroyed) abort();
  else reply.raw.once("close", abort);
  return hungUp.signal;
}
