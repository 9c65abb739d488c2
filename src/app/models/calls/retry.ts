import type { CallSettings } from "../../../domain/models/calls/settings.ts";
import { ProviderError } from "../../../domain/models/provider-error.ts";
import { backoffMs, withRetries } from "../../../domain/retry.ts";
import type { Clock } from "../../../ports/clock.ts";
import { abortable } from "../../concurrency/waiting.ts";
import type { CallTarget } from "./call.ts";
import { type GenericMiddleware, watchDeltas } from "./call.ts";
import { AttemptTimeoutError } from "./timeout.ts";

/**
 * A served chat gives up on an unreachable provider after this many attempts, because a user is waiting. A run keeps
 * trying, so that it survives a restart of the provider.
 */
const SERVED_ATTEMPTS_TO_CONNECT = 4;

/** Timeouts get fewer attempts than other failures, because each one takes minutes. */
const MAX_TIMEOUTS = 2;

export function retry(settings: CallSettings["retry"], clock: Clock, { runId }: CallTarget): GenericMiddleware {
  const backoff = { initialMs: settings.initial_seconds * 1000, maxMs: settings.max_seconds * 1000 };
  return (next, request, options) => {
    // A call is not retried once it has streamed text, because a new reply would repeat or contradict that text.
    let streamed = false;
    const watched = watchDeltas(options, () => {
      streamed = true;
    });
    let timeouts = 0;
    return withRetries(
      () => next(request, watched),
      (error, attempt) => {
        if (!(error instanceof ProviderError) || !error.retryable || streamed) throw error;
        const asked = error.retryAfterMs ?? 0;
        const isDown = runId === undefined && error.unserved === "unreachable" && attempt >= SERVED_ATTEMPTS_TO_CONNECT;
        const hangs = error instanceof AttemptTimeoutError && ++timeouts === MAX_TIMEOUTS;
        if (isDown || hangs || attempt === settings.attempts) throw gaveUp(error, `Gave up after attempt ${attempt}.`);
        if (asked > settings.max_retry_after_seconds * 1000) {
          throw gaveUp(error, `It asks for a wait of ${Math.ceil(asked / 1000)} s. Try again then.`);
        }
        options.onRetry?.(error);
        return abortable(options.signal, (wake) => clock.after(asked + backoffMs(attempt, backoff), wake));
      },
    );
  };
}

function gaveUp(error: ProviderError, reason: string): ProviderError {
  return new ProviderError(`${error.message} ${reason}`, error);
}
