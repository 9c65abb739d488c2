import type { Clock } from "../../../ports/clock.ts";
import { abortable } from "../../concurrency/waiting.ts";

/** How often a worker looks in the store for what other workers have done. */
export const POLL_MS = 200;

/** Paces a loop that polls, and spares it the wait when the news is from this process. */
export class Wakeup {
  private rung = false;
  private wake: (() => void) | undefined;

  constructor(private readonly clock: Clock) {}

  readonly ring = (): void => {
    this.rung = true;
    this.wake?.();
  };

  /** Until the next poll is due, unless the bell has rung since the last wait. */
  async wait(signal: AbortSignal): Promise<void> {
    if (!this.rung) {
      await abortable(signal, (wake) => {
        const callOff = this.clock.after(POLL_MS, wake);
        this.wake = () => {
          callOff();
          wake();
        };
        return callOff;
      });
    }
    this.rung = false;
    signal.throwIfAborted();
  }
}
