import { setMaxListeners } from "node:events";
import { hasCode } from "../../../domain/errors.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { AttemptId } from "../../../ports/run-store.ts";
import type { ShardError, ShardLease, ShardStore } from "../../../ports/shard-store.ts";
import { forEachConcurrently } from "../../concurrency/for-each-concurrently.ts";
import { groupCommit } from "../../concurrency/group-commit.ts";
import type { ItemProcessor, Shard } from "./item-processor.ts";
import { Wakeup } from "./wakeup.ts";

/** Where an attempt's parts are, and on what terms they are held. */
export interface SharedAttempt {
  readonly attempt: AttemptId;
  readonly store: ShardStore;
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
export class ShardWorker {
  /** Ring it when there may be a part to take. */
  readonly bell: Wakeup;
  private readonly held = new Set<HeldPart>();
  private readonly halt = new AbortController();
  private readonly signal: AbortSignal;

  constructor(
    private readonly site: SharedAttempt,
    private readonly hand: ItemProcessor,
    private readonly terms: ShiftTerms,
  ) {
    this.bell = new Wakeup(site.clock);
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
  async letGo(error?: ShardError): Promise<void> {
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
    const { attempt, store: parts, clock, leaseMs } = this.site;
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

/** Far more often than a lease needs: a renewal also reports progress, and learns of a cancel. */
const RENEW_MS = 1000;

/** Keeps a part's lease alive, and gathers its outputs. */
class HeldPart implements Shard<unknown> {
  readonly stage: number;
  readonly items: readonly unknown[];
  readonly signal: AbortSignal;
  readonly addSample: Shard<unknown>["addSample"];
  readonly keepReply: Shard<unknown>["keepReply"];
  private readonly over = new AbortController();
  private readonly outputs: unknown[] = [];
  private done = 0;
  private stopRenewing = (): void => {};

  constructor(
    private readonly lease: ShardLease,
    private readonly terms: { readonly clock: Clock; readonly leaseMs: number },
    signal: AbortSignal,
  ) {
    this.stage = lease.stage;
    this.items = lease.items;
    this.signal = AbortSignal.any([signal, this.over.signal]);
    setMaxListeners(0, this.signal);
    this.addSample = groupCommit((samples) => this.watched(lease.addSamples(samples)));
    this.keepReply = groupCommit((replies) => this.watched(lease.keepReplies(replies)));
    this.renewSoon();
  }

  /** Finished, lost or let go. */
  get isOver(): boolean {
    return this.over.signal.aborted;
  }

  /** The last output finishes the part. */
  async record(index: number, output: unknown): Promise<void> {
    this.outputs[index] = output;
    if (++this.done < this.items.length) return;
    await this.watched(this.lease.finish(this.outputs));
    this.end();
  }

  /** For another worker to take, or with an error, to end the run. If the store does not hear, the lease lapses. */
  async letGo(error?: ShardError): Promise<void> {
    this.end();
    await (error ? this.lease.fail(error) : this.lease.renew(0, this.done)).catch(() => {});
  }

  private end(): void {
    this.over.abort();
    this.stopRenewing();
  }

  private renewSoon(): void {
    const { clock, leaseMs } = this.terms;
    this.stopRenewing = clock.after(Math.min(RENEW_MS, leaseMs / 3), async () => {
      // A store that is away may be back before the lease lapses.
      await this.watched(this.lease.renew(clock.now() + leaseMs, this.done)).catch(() => {});
      if (!this.isOver) this.renewSoon();
    });
  }

  private async watched(write: Promise<void>): Promise<void> {
    try {
      await write;
    } catch (error) {
      if (hasCode(error, "conflict")) this.end();
      throw error;
    }
  }
}
