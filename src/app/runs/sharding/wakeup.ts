import type { Clock } from "../../../ports/clock.ts";
import { abortable } from "../../concurrency/waiting.ts";

/** How often a worker checks the database for what other workers have done. */
export const POLL_MS = 200;

/** Paces a loop that polls the database, and lets this process wake the loop early when it has made a change itself. */
export class Wakeup {
  private notified = false;
  private wake: (() => void) | undefined;

  constructor(private readonly clock: Clock) {}

  readonly notify = (): void => {
    this.notified = true;
    this.wake?.();
  };

  /** Waits until the next poll is due, or returns at once if `notify` has been called since the last wait. */
  async wait(signal: AbortSignal): Promise<void> {
    if (!this.notified) {
      await abortable(signal, (wake) => {
        const cancelTimer = this.clock.after(POLL_MS, wake);
        this.wake = () => {
          cancelTimer();
          wake();
        };
        return cancelTimer;
      });
    }
    this.notified = false;
    signal.throwIfAborted();
  }
}
