import { REPLIES } from "../wire/messages.ts";
import { PROTOBUF } from "../wire/protobuf.ts";
import type { TinkerConnection } from "./connection.ts";
import type { TinkerResponse } from "./response.ts";

/**
 * The timeout of one long poll. The hosted service answers sooner than this, but SkyRL holds a poll open for longer.
 */
const POLL_TIMEOUT_MS = 45_000;
/** Prevents a busy loop when a server answers "try again" immediately. */
const MIN_POLL_INTERVAL_MS = 100;

/** Polls until the request that `receipt` acknowledged has a result. Rejects with `not_found` if the server lost it. */
export async function resultOf(
  connection: TinkerConnection,
  receipt: TinkerResponse,
  { signal, protobuf = false }: { signal?: AbortSignal; protobuf?: boolean },
): Promise<TinkerResponse> {
  const body = { request_id: receipt.as(REPLIES.future).request_id, allow_metadata_only: false };
  const headers = { accept: protobuf ? PROTOBUF : "application/json" };
  let reported = "active";
  for (;;) {
    const asked = performance.now();
    const options = { signal, headers, timeoutMs: POLL_TIMEOUT_MS, expect: [408] };
    const answer = await connection.post("retrieve_future", body, options);
    if (answer.isProtobuf) return answer;

    const waiting = answer.match(REPLIES.tryAgain);
    if (answer.status !== 408 && !waiting) {
      const failure = answer.match(REPLIES.failure);
      if (!failure) return answer;
      if (failure.category === "user") throw connection.failure("invalid_request", `refused: ${failure.error}`);
      throw connection.failure("backend_crashed", `failed: ${failure.error}`);
    }
    const state = waiting?.queue_state ?? reported;
    if (state !== reported && state !== "active") connection.warn(`is holding work back (${state}).`);
    reported = state;
    const early = MIN_POLL_INTERVAL_MS - (performance.now() - asked);
    if (early > 0) await connection.wait(early, signal);
  }
}
