import { ProviderError } from "../../../../domain/models/provider-error.ts";
import type { ChatOptions } from "../../../../ports/chat-model.ts";
import type { Clock } from "../../../../ports/clock.ts";
import { LOCAL_PROVIDER } from "../../../config/config.ts";
import type { CallTarget } from "../call.ts";
import { aroundChat, type Middleware, watchDeltas } from "./middleware.ts";

const SILENCE_REPORT_SECONDS = 5;

/** An attempt that was given up because nothing came. */
export class TimedOut extends ProviderError {
  constructor(message: string) {
    super(message, { retryable: true });
  }
}

/** Each delta restarts the wait, so a long reply is never cut off while it is still arriving. */
export function timeout({ name, provider }: CallTarget, clock: Clock): Middleware {
  const seconds = provider.limits.timeout_seconds;
  const message = `${name} sent nothing for ${seconds} s. If it is just slow, raise providers.${provider.name}.limits.timeout_seconds.`;

  function reportSilence(onSilence: ChatOptions["onSilence"]): () => void {
    let stop = (): void => {};
    const reportAt = (silent: number): void => {
      stop = clock.after(SILENCE_REPORT_SECONDS * 1000, () => {
        onSilence?.(`${name} has sent nothing for ${silent} s.`);
        reportAt(silent + SILENCE_REPORT_SECONDS);
      });
    };
    // The embedded engine works through a queue of its own, so there a wait is no sign of trouble.
    if (onSilence && provider.name !== LOCAL_PROVIDER) reportAt(SILENCE_REPORT_SECONDS);
    return () => stop();
  }

  return aroundChat(async (model, request, options) => {
    const { signal } = options;
    signal?.throwIfAborted();
    // Not AbortSignal.any, which on Node 20 keeps a little memory for each call while the run's signal lives.
    const attempt = new AbortController();
    const cancel = (): void => attempt.abort(signal?.reason);
    const wait = (): (() => void) => {
      const stopTimeout = clock.after(seconds * 1000, () => attempt.abort(new TimedOut(message)));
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
      return await model.chat(request, { ...watched, signal: attempt.signal });
    } finally {
      stopTimer();
      signal?.removeEventListener("abort", cancel);
    }
  });
}
