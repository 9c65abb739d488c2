import { setMaxListeners } from "node:events";
import { hasCode } from "../../../domain/errors.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { AttemptId } from "../../../ports/run-store.ts";
import type { RunShardStore, ShardError, ShardLease } from "../../../ports/shard-store.ts";
import { forEachConcurrently } from "../../concurrency/for-each-concurrently.ts";
import { groupCommit } from "../../concurrency/group-commit.ts";
import type { ItemProcessor, Shard } from "../item-processor.ts";
import { Wakeup } from "./wakeup.ts";

/** An attempt at a run whose work is sharded, with the store that holds its shards and the length of their leases. */
export interface ShardedAttempt {
  readonly attempt: AttemptId;
  readonly store: RunShardStore;
  readonly clock: Clock;
  readonly leaseMs: number;
}

export interface ShardWorkerOptions {
  readonly signal: AbortSignal;
  /**
   * Asked before each shard is taken, with how long the worker has been idle. Shards that it holds are finished either
   * way.
   */
  keepsTaking(idleMs: number): boolean;
  onFinished?(): void;
}

/**
 * Takes and processes the shards of one attempt at a run. It takes the next shard only when a slot has no item left to
 * start, so its slots stay full, and it never holds much that another worker could be doing.
 */
export class ShardWorker {
  /** Wakes this worker when there may be a shard to take. */
  readonly wakeup: Wakeup;
  private readonly held = new Set<LeasedShard>();
  private readonly halt = new AbortController();
  private readonly signal: AbortSignal;

  constructor(
    private readonly shared: ShardedAttempt,
    private readonly processor: ItemProcessor,
    private readonly options: ShardWorkerOptions,
  ) {
    this.wakeup = new Wakeup(shared.clock);
    this.signal = AbortSignal.any([options.signal, this.halt.signal]);
  }

  /**
   * Processes shards. The first failure stops the other tasks, and is thrown once they have ended. Call `release`
   * afterwards.
   */
  async work(): Promise<void> {
    const halt = (error: unknown): void => this.halt.abort(error);
    const slots = { concurrency: this.processor.concurrency, signal: this.signal };
    await forEachConcurrently(this.tasks(halt), slots, (task) => task().catch(halt)).catch(halt);
    this.halt.signal.throwIfAborted();
  }

  /** Releases the shards that this worker did not finish. */
  async release(error?: ShardError): Promise<void> {
    await Promise.all(Array.from(this.held, (shard) => shard.release(error)));
  }

  private async *tasks(halt: (error: unknown) => void): AsyncGenerator<() => Promise<void>> {
    try {
      for (let shard = await this.next(); shard; shard = await this.next()) yield* await this.tasksOf(shard);
    } catch (error) {
      halt(error);
    }
  }

  private async next(): Promise<LeasedShard | undefined> {
    const { attempt, store, clock, leaseMs } = this.shared;
    for (
      let busyAt = clock.now();
      this.options.keepsTaking(clock.now() - busyAt);
      await this.wakeup.wait(this.signal)
    ) {
      this.signal.throwIfAborted();
      for (const shard of this.held) if (shard.isOver) this.held.delete(shard);
      if (this.held.size > 0) busyAt = clock.now();
      const lease = await store.take(attempt, clock.now(), clock.now() + leaseMs);
      if (!lease) continue;
      const shard = new LeasedShard(lease, this.shared, this.signal);
      this.held.add(shard);
      return shard;
    }
    return undefined;
  }

  private async tasksOf(shard: LeasedShard): Promise<(() => Promise<void>)[]> {
    return (await this.processor.tasksOf(shard)).map((task, index) => async () => {
      try {
        shard.signal.throwIfAborted();
        await shard.record(index, await task());
        if (shard.isOver) this.options.onFinished?.();
      } catch (error) {
        // If another worker has taken the shard over, this error no longer matters.
        if (!shard.isOver) throw error;
      }
    });
  }
}

/** A lease is renewed far more often than it needs, because a renewal also reports progress and detects a cancel. */
const RENEW_MS = 1000;

/** A shard that this worker holds. It keeps the lease alive and gathers the outputs. */
class LeasedShard implements Shard<unknown> {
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
    private readonly options: { readonly clock: Clock; readonly leaseMs: number },
    signal: AbortSignal,
  ) {
    this.stage = lease.stage;
    this.items = lease.items;
    this.signal = AbortSignal.any([signal, this.over.signal]);
    setMaxListeners(0, this.signal);
    this.addSample = groupCommit((samples) => this.endIfLost(lease.addSamples(samples)));
    this.keepReply = groupCommit((replies) => this.endIfLost(lease.keepReplies(replies)));
    this.renewSoon();
  }

  /** Whether the shard has been finished, released or taken over. */
  get isOver(): boolean {
    return this.over.signal.aborted;
  }

  /** Records one item's output. The last one finishes the shard. */
  async record(index: number, output: unknown): Promise<void> {
    this.outputs[index] = output;
    if (++this.done < this.items.length) return;
    await this.endIfLost(this.lease.finish(this.outputs));
    this.end();
  }

  /**
   * Gives the shard up for another worker to take or, with an error, ends the run. If this write fails, the lease
   * expires.
   */
  async release(error?: ShardError): Promise<void> {
    this.end();
    await (error ? this.lease.fail(error) : this.lease.renew(0, this.done)).catch(() => {});
  }

  private end(): void {
    this.over.abort();
    this.stopRenewing();
  }

  private renewSoon(): void {
    const { clock, leaseMs } = this.options;
    this.stopRenewing = clock.after(Math.min(RENEW_MS, leaseMs / 3), async () => {
      // A failed renewal is ignored, since the database may be back before the lease expires.
      await this.endIfLost(this.lease.renew(clock.now() + leaseMs, this.done)).catch(() => {});
      if (!this.isOver) this.renewSoon();
    });
  }

  private async endIfLost(write: Promise<void>): Promise<void> {
    try {
      await write;
    } catch (error) {
      if (hasCode(error, "conflict")) this.end();
      throw error;
    }
  }
}
