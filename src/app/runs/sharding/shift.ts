import type { Clock } from "../../../ports/clock.ts";
import type { PartError, PartStore } from "../../../ports/part-store.ts";
import type { AttemptId } from "../../../ports/run-store.ts";
import { forEachConcurrently } from "../../concurrency/for-each-concurrently.ts";
import { Bell } from "./bell.ts";
import type { Hand } from "./hand.ts";
import { HeldPart } from "./held-part.ts";

/** Where an attempt's parts are, and on what terms they are held. */
export interface Site {
  readonly attempt: AttemptId;
  readonly parts: PartStore;
  readonly clock: Clock;
  readonly leaseMs: number;
}

export interface ShiftTerms {
  readonly signal: AbortSignal;
  /** Asked before each part is taken, with how long the worker has had nothing to do. Held parts are still finished. */
  staysOn(idleMs: number): boolean;
  onFinished?(): void;
}

/**
 * One worker's spell of work on an attempt's parts. It takes the next part as soon as a slot has no item left to start,
 * so its slots stay full across parts, and it never holds much that another worker could be doing.
 */
export class Shift {
  /** Ring it when there may be a part to take. */
  readonly bell: Bell;
  private readonly held = new Set<HeldPart>();
  private readonly halt = new AbortController();
  private readonly signal: AbortSignal;

  constructor(
    private readonly site: Site,
    private readonly hand: Hand,
    private readonly terms: ShiftTerms,
  ) {
    this.bell = new Bell(site.clock);
    this.signal = AbortSignal.any([terms.signal, this.halt.signal]);
  }

  /** The first failure stops the rest, and is thrown once they have stopped. Call `letGo` afterwards. */
  async work(): Promise<void> {
    const halt = (error: unknown): void => this.halt.abort(error);
    const slots = { concurrency: this.hand.concurrency, signal: this.signal };
    await forEachConcurrently(this.tasks(halt), slots, (task) => task().catch(halt)).catch(halt);
    this.halt.signal.throwIfAborted();
  }

  /** Of the parts that it did not finish. */
  async letGo(error?: PartError): Promise<void> {
    await Promise.all(Array.from(this.held, (part) => part.letGo(error)));
  }

  private async *tasks(halt: (error: unknown) => void): AsyncGenerator<() => Promise<void>> {
    try {
      for (let part = await this.next(); part; part = await this.next()) yield* await this.tasksOf(part);
    } catch (error) {
      halt(error);
    }
  }

  private async next(): Promise<HeldPart | undefined> {
    const { attempt, parts, clock, leaseMs } = this.site;
    for (let busyAt = clock.now(); this.terms.staysOn(clock.now() - busyAt); await this.bell.wait(this.signal)) {
      this.signal.throwIfAborted();
      for (const part of this.held) if (part.isOver) this.held.delete(part);
      if (this.held.size > 0) busyAt = clock.now();
      const lease = await parts.take(attempt, clock.now(), clock.now() + leaseMs);
      if (!lease) continue;
      const part = new HeldPart(lease, this.site, this.signal);
      this.held.add(part);
      return part;
    }
    return undefined;
  }

  private async tasksOf(part: HeldPart): Promise<(() => Promise<void>)[]> {
    return (await this.hand.tasksOf(part)).map((task, index) => async () => {
      try {
        part.signal.throwIfAborted();
        await part.record(index, await task());
        if (part.isOver) this.terms.onFinished?.();
      } catch (error) {
        // A part that was lost is its new holder's concern.
        if (!part.isOver) throw error;
      }
    });
  }
}
