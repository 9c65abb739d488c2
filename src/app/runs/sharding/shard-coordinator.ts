import { setMaxListeners } from "node:events";
import { TunesmithError } from "../../../domain/errors.ts";
import type { ShardError } from "../../../ports/shard-store.ts";
import { abortable } from "../../concurrency/waiting.ts";
import { type Dispatcher, type DispatchOptions, type ItemProcessor, shardSize } from "../item-processor.ts";
import { type ShardedAttempt, ShardWorker } from "./shard-worker.ts";
import { Wakeup } from "./wakeup.ts";

/**
 * How many shards may be offered ahead of one that is slow or whose worker died. It bounds the rows in the database.
 */
const MAX_SHARDS_AHEAD = 1000;
const MAX_SHARD_CHARS = 1_000_000;

interface OfferedShard {
  readonly position: number;
  done: number;
  finished: boolean;
}

/**
 * The dispatcher of the worker that leads a run. It offers the items in shards, processes shards as any other worker
 * does, and reads the outputs back. It never waits for another worker to join. The first failure on any worker stops
 * them all.
 */
export class ShardCoordinator implements Dispatcher {
  private readonly halt = new AbortController();
  private readonly signal: AbortSignal;
  private readonly worker: ShardWorker;
  private readonly shardFinished: Wakeup;
  private readonly offered = new Map<number, OfferedShard>();
  private readonly waiting = new Set<() => void>();
  private readonly background: Promise<void>[] = [];
  private positions = 0;

  constructor(
    private readonly shared: ShardedAttempt,
    private readonly processor: ItemProcessor,
    private readonly options: DispatchOptions,
  ) {
    this.signal = AbortSignal.any([options.signal, this.halt.signal]);
    setMaxListeners(0, this.signal);
    this.shardFinished = new Wakeup(shared.clock);
    this.worker = new ShardWorker(shared, processor, {
      signal: this.signal,
      keepsTaking: () => true,
      onFinished: this.shardFinished.notify,
    });
    this.inBackground(this.worker.work());
    this.inBackground(this.watch());
  }

  async *map<Output>(stage: number, items: AsyncIterable<unknown> | Iterable<unknown>): AsyncGenerator<Output> {
    const queue: OfferedShard[] = [];
    let allOffered = false;
    const offerAll = async (): Promise<void> => {
      for await (const some of inShards(items, shardSize(this.processor))) {
        await this.until(() => queue.length < MAX_SHARDS_AHEAD);
        queue.push(await this.offer(stage, some));
        this.changed();
      }
      allOffered = true;
      this.changed();
    };
    this.inBackground(offerAll());
    for (;;) {
      await this.until(() => queue[0]?.finished ?? allOffered);
      const shard = queue.shift();
      if (!shard) return;
      this.offered.delete(shard.position);
      this.changed();
      yield* (await this.shared.store.collect(this.shared.attempt, shard.position)) as Output[];
    }
  }

  async forEach(items: Iterable<unknown>): Promise<void> {
    for await (const _ of this.map(0, items));
  }

  /** Removes the run's shards, which also stops the other workers. */
  async stop(): Promise<void> {
    this.halt.abort();
    await Promise.all(this.background);
    // If this fails, the shards still accept no writes once the attempt ends, and the next attempt removes them.
    await this.shared.store.clear(this.shared.attempt).catch(() => {});
    await this.worker.release();
  }

  private async offer(stage: number, items: readonly unknown[]): Promise<OfferedShard> {
    const shard = { position: this.positions++, done: 0, finished: false };
    this.offered.set(shard.position, shard);
    await this.shared.store.offer(this.shared.attempt, { position: shard.position, stage, items });
    this.worker.wakeup.notify();
    return shard;
  }

  private async watch(): Promise<void> {
    for (let done = 0; ; await this.shardFinished.wait(this.signal)) {
      for (const state of await this.shared.store.states(this.shared.attempt)) {
        if (state.error) throw toError(state.error);
        const shard = this.offered.get(state.position);
        if (!shard) continue;
        // A worker that takes a shard over starts its count from zero, so the count can go down.
        done += Math.max(0, state.done - shard.done);
        shard.done = Math.max(shard.done, state.done);
        shard.finished = state.finished;
      }
      await this.options.onProgress?.(done);
      this.changed();
    }
  }

  private inBackground(task: Promise<void>): void {
    this.background.push(task.catch((error) => this.halt.abort(error)));
  }

  private async until(isReady: () => boolean): Promise<void> {
    this.signal.throwIfAborted();
    while (!isReady()) {
      await abortable(this.signal, (wake) => {
        this.waiting.add(wake);
        return () => this.waiting.delete(wake);
      });
    }
  }

  private changed(): void {
    for (const wake of this.waiting) wake();
    this.waiting.clear();
  }
}

function toError({ code, message }: ShardError): Error {
  return code === "internal" ? new Error(message) : new TunesmithError(code, message);
}

export async function* inShards<T>(items: AsyncIterable<T> | Iterable<T>, size: number): AsyncGenerator<T[]> {
  const shard: T[] = [];
  let chars = 0;
  for await (const item of items) {
    shard.push(item);
    chars += JSON.stringify(item).length;
    if (shard.length < size && chars < MAX_SHARD_CHARS) continue;
    yield shard.splice(0);
    chars = 0;
  }
  if (shard.length > 0) yield shard;
}
