import { ProviderError } from "../../../domain/models/provider-error.ts";
import type { ChatCallControls } from "../../../ports/chat-model.ts";
import type { Clock } from "../../../ports/clock.ts";
import { LOCAL_PROVIDER } from "../../config/config.ts";
import type { CallTarget } from "./call.ts";
import { type GenericMiddleware, watchDeltas } from "./call.ts";

const SILENCE_REPORT_SECONDS = 5;

/** An attempt was aborted because the provider sent nothing within `timeout_seconds`. */
export class AttemptTimeoutError extends ProviderError {
  constructor(message: string) {
    super(message, { retryable: true });
  }
}

/**
 * Aborts an attempt that stays silent for too long. Each delta restarts the timer, so a long stream is never cut off.
 */
export function timeout({ name, provider }: CallTarget, clock: Clock): GenericMiddleware {
  const seconds = provider.limits.timeout_seconds;
  const message = `${name} sent nothing for ${seconds} s. If it is just slow, raise providers.${provider.name}.limits.timeout_seconds.`;

  function reportSilence(onSilence: ChatCallControls["onSilence"]): () => void {
    let stop = (): void => {};
    const reportAt = (silent: number): void => {
      stop = clock.after(SILENCE_REPORT_SECONDS * 1000, () => {
        onSilence?.(`${name} has sent nothing for ${silent} s.`);
        reportAt(silent + SILENCE_REPORT_SECONDS);
      });
    };
    // The embedded engine queues its requests, so silence from it is normal and is not reported.
    if (onSilence && provider.name !== LOCAL_PROVIDER) reportAt(SILENCE_REPORT_SECONDS);
    return () => stop();
  }

  return async (next, request, options) => {
    const { signal } = options;
    signal?.throwIfAborted();
    // AbortSignal.any is avoided, because on Node 20 it leaks memory for each call for as long as the run's signal
    // lives.
    const attempt = new AbortController();
    const cancel = (): void => attempt.abort(signal?.reason);
    const wait = (): (() => void) => {
      const stopTimeout = clock.after(seconds * 1000, () => attempt.abort(new AttemptTimeoutError(message)));
      const stopReports = reportSilence(options.onSilence);
      return () => {
        stopTimeout();
        stopReports();
      };
    };
    let stopTimer = wait();
    const watched = watchDeltas(options, () => {
      stopTimer();
      stopTimer = wait();
    });
    signal?.addEventListener("abort", cancel);
    try {
      return await next(request, { ...watched, signal: attempt.signal });
    } finally {
      stopTimer();
      signal?.removeEventListener("abort", cancel);
    }
  };
}
