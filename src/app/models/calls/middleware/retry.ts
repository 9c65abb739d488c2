import type { CallSettings } from "../../../../domain/models/calls/settings.ts";
import { ProviderError } from "../../../../domain/models/provider-error.ts";
import type { Clock } from "../../../../ports/clock.ts";
import { abortable } from "../../../concurrency/waiting.ts";
import type { CallTarget } from "../call.ts";
import { aroundChat, type Middleware, watchDeltas } from "./middleware.ts";
import { TimedOut } from "./timeout.ts";

/** A run can sit out a provider's restart. Whoever waits on a served chat should hear in seconds that it is down. */
const SERVED_ATTEMPTS_TO_CONNECT = 4;

/** Each takes minutes, where a refusal takes none. */
const MAX_TIMEOUTS = 2;

export function retry(settings: CallSettings["retry"], clock: Clock, { runId }: CallTarget): Middleware {
  return aroundChat(async (model, request, options) => {
    // A second attempt would repeat, or contradict, words that the caller has already shown.
    let streamed = false;
    const watched = watchDeltas(options, () => {
      streamed = true;
    });
    for (let attempt = 1, timeouts = 0; ; attempt++) {
      try {
        return await model.chat(request, watched);
      } catch (error) {
        if (!(error instanceof ProviderError) || !error.retryable || streamed) throw error;
        const asked = error.retryAfterMs ?? 0;
        const isDown = runId === undefined && error.unserved === "unreachable" && attempt >= SERVED_ATTEMPTS_TO_CONNECT;
        const hangs = error instanceof TimedOut && ++timeouts === MAX_TIMEOUTS;
        if (isDown || hangs || attempt === settings.attempts) throw gaveUp(error, `Gave up after attempt ${attempt}.`);
        if (asked > settings.max_retry_after_seconds * 1000) {
          throw gaveUp(error, `It asks for a wait of ${Math.ceil(asked / 1000)} s. Try again then.`);
        }
        options.onRetry?.(error);
        await abortable(options.signal, (wake) => clock.after(asked + backoffMs(attempt, settings), wake));
      }
    }
  });
}

/** Half of it is random, so that calls which failed together do not return together. */
function backoffMs(attempt: number, { initial_seconds, max_seconds }: CallSettings["retry"]): number {
  const ceiling = Math.min(initial_seconds * 2 ** (attempt - 1), max_seconds) * 1000;
  return (ceiling * (1 + Math.random())) / 2;
}

function gaveUp(error: ProviderError, reason: string): ProviderError {
  return new ProviderError(`${error.message} ${reason}`, error);
}
