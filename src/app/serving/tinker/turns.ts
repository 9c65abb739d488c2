import { TunesmithError } from "../../../domain/errors.ts";
import type { Clock } from "../../../ports/clock.ts";

/** Twice as long as the SDK goes on retrying a request. */
export const GAP_MS = 10 * 60_000;

interface Waiter {
  readonly start: () => void;
  readonly refuse: (reason: unknown) => void;
}

/** Runs numbered work one at a time, in order from 0 and once each, however it arrives. */
export class Turns {
  private readonly waiting = new Map<number, Waiter>();
  private next = 0;
  private busy = false;
  private ended: Error | undefined;
  private cancelGap: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly onGap: (reason: Error) => void,
  ) {}

  async take<T>(turn: number, work: () => Promise<T>): Promise<T> {
    if (this.ended) throw this.ended;
    if (turn < this.next || this.waiting.has(turn)) {
      throw new TunesmithError("invalid_request", `seq_id ${turn} has been used, and its result is no longer kept.`);
    }
    await new Promise<void>((start, refuse) => {
      this.waiting.set(turn, { start, refuse });
      this.advance();
    });
    try {
      return await work();
    } finally {
      this.busy = false;
      this.advance();
    }
  }

  /** Refuses the work that has not started, and any that comes later. */
  end(reason: Error): void {
    this.ended ??= reason;
    this.cancelGap?.();
    for (const { refuse } of this.waiting.values()) refuse(this.ended);
    this.waiting.clear();
  }

  private advance(): void {
    if (this.busy || this.waiting.size === 0) return;
    const waiter = this.waiting.get(this.next);
    if (!waiter) {
      const message = `The request with seq_id ${this.next} never arrived, so later ones cannot run. Load a checkpoint.`;
      this.cancelGap ??= this.clock.after(GAP_MS, () => this.onGap(new TunesmithError("invalid_request", message)));
      return;
    }
    this.cancelGap?.();
    this.cancelGap = undefined;
    this.waiting.delete(this.next++);
    this.busy = true;
    waiter.start();
  }
}
