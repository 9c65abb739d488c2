import { hasCode, TunesmithError } from "../../../domain/errors.ts";
import { ProviderError } from "../../../domain/models/provider-error.ts";
import type { ChatCallControls } from "../../../ports/chat-model.ts";

/** When this many calls in a row have used up their retries, the provider is taken to be down. */
const MAX_FAILURES_IN_A_ROW = 20;

/** Stops a run when its provider is down, while letting the run go on past single failed calls. */
export class CircuitBreaker {
  /** Why calls are delayed at the moment, for the run's progress. Undefined when they are not. */
  reason: string | undefined;
  private failuresInARow = 0;

  constructor(private readonly onDelay: () => void = () => {}) {}

  /** Pass these in the options of each call, to keep `reason` up to date. */
  readonly listeners: Pick<ChatCallControls, "onRetry" | "onSilence"> = {
    onRetry: (error) => this.delayed(`retrying: ${error.message}`),
    onSilence: (message) => this.delayed(`waiting: ${message}`),
  };

  recordSuccess(): void {
    this.reason = undefined;
    this.failuresInARow = 0;
  }

  /** Returns the message of an error that affects only one sample. Throws any other error, which stops the run. */
  recordFailure(error: unknown): string {
    if (!affectsOneCall(error)) throw error;
    if (error.code !== "provider_failed" || ++this.failuresInARow < MAX_FAILURES_IN_A_ROW) return error.message;
    const message = `${MAX_FAILURES_IN_A_ROW} calls in a row failed. Resume the run when the provider answers again.`;
    throw new TunesmithError("provider_failed", `${message} The last error: ${error.message}`);
  }

  private delayed(reason: string): void {
    const changed = reason !== this.reason;
    this.reason = reason;
    if (changed) this.onDelay();
  }
}

/**
 * False for errors that would fail every call, such as a wrong key, model name or budget. A 403 affects one call,
 * because some providers use it for a prompt that their moderation rejects.
 */
function affectsOneCall(error: unknown): error is TunesmithError {
  if (error instanceof ProviderError && (error.retryable || error.status === 403)) return true;
  return hasCode(error, "invalid_data", "invalid_request");
}
