import { hasCode, TunesmithError } from "../../../domain/errors.ts";
import { ProviderError } from "../../../domain/models/provider-error.ts";
import type { ChatOptions } from "../../../ports/chat-model.ts";

/** Each has had all its retries. After this many in a row the provider is down, and the other rows would only wait. */
const MAX_FAILURES_IN_A_ROW = 20;

/** Watches the calls to one provider, to tell a bad call from a provider that is down. */
export class CircuitBreaker {
  /** Why calls are waiting, for as long as they are. */
  reason: string | undefined;
  private failuresInARow = 0;

  constructor(private readonly onDelay: () => void = () => {}) {}

  /** For the options of each call. */
  readonly listeners: Pick<ChatOptions, "onRetry" | "onSilence"> = {
    onRetry: (error) => this.delayed(`retrying: ${error.message}`),
    onSilence: (message) => this.delayed(`waiting: ${message}`),
  };

  recordSuccess(): void {
    this.reason = undefined;
    this.failuresInARow = 0;
  }

  /** The message of an error that spoils only one sample. Any other is thrown, to stop the run. */
  recordFailure(error: unknown): string {
    if (!spoilsOneCall(error)) throw error;
    if (error.code !== "provider_failed" || ++this.failuresInARow < MAX_FAILURES_IN_A_ROW) return error.message;
    const message = `${MAX_FAILURES_IN_A_ROW} calls in a row failed. Resume the run when the provider answers again.`;
    throw new TunesmithError("provider_failed", `${message} The last error: ${error.message}`);
  }

  private delayed(reason: string): void {
    const isNews = reason !== this.reason;
    this.reason = reason;
    if (isNews) this.onDelay();
  }
}

/** Unlike a wrong key, model name or budget, which would fail every call. Some providers moderate a prompt with 403. */
function spoilsOneCall(error: unknown): error is TunesmithError {
  if (error instanceof ProviderError && (error.retryable || error.status === 403)) return true;
  return hasCode(error, "invalid_data") || hasCode(error, "invalid_request");
}
