import { setMaxListeners } from "node:events";
import { TunesmithError } from "../../../domain/errors.ts";
import type { ShardError } from "../../../ports/shard-store.ts";
import { abortable } from "../../concurrency/waiting.ts";
import { type Dispatcher, type DispatchOptions, type ItemProcessor, shardSize } from "./item-processor.ts";
import { ShardWorker, type SharedAttempt } from "./shard-worker.ts";
import { Wakeup } from "./wakeup.ts";

/** How far a stage may run ahead of a part that is slow, or whose holder has died. It bounds the store's share. */
const PARTS_AHEAD = 1000;
const PART_CHARS = 1_000_000;

interface Offered {
  readonly position: number;
  done: number;
  finished: boolean;
}

/**
 * The leader's side of a run that is spread. It offers items in parts, works on them as any helper does, and reads the
 * outputs back. Nothing here waits for a helper to come. The first failure, whoever's it is, stops it as a whole.
 */
export class ShardCoordinator implements Dispatcher {
  private readonly halt = new AbortController();
  private readonly signal: AbortSignal;
  private readonly shift: ShardWorker;
  private readonly news: Wakeup;
  private readonly offered = new Map<number, Offered>();
  private readonly waiting = new Set<() => void>();
  private readonly chores: Promise<void>[] = [];
  private positions = 0;

  constructor(
    private readonly site: SharedAttempt,
    private readonly hand: ItemProcessor,
    private readonly terms: DispatchOptions,
  ) {
    this.signal = AbortSignal.any([terms.signal, this.halt.signal]);
    setMaxListeners(0, this.signal);
    this.news = new Wakeup(site.clock);
    this.shift = new ShardWorker(site, hand, { signal: this.signal, staysOn: () => true, onFinished: this.news.ring });
    this.inBackground(this.shift.work());
    this.inBackground(this.watch());
  }

  async *map<Output>(stage: number, items: AsyncIterable<unknown> | Iterable<unknown>): AsyncGenerator<Output> {
    const line: Offered[] = [];
    let allOffered = false;
    const offerAll = async (): Promise<void> => {
      for await (const some of inShards(items, shardSize(this.hand))) {
        await this.until(() => line.length < PARTS_AHEAD);
        line.push(await this.offer(stage, some));
        this.changed();
      }
      allOffered = true;
      this.changed();
    };
    this.inBackground(offerAll());
    for (;;) {
      await this.until(() => line[0]?.finished ?? allOffered);
      const part = line.shift();
      if (!part) return;
      this.offered.delete(part.position);
      this.changed();
      yield* (await this.site.store.collect(this.site.attempt, part.position)) as Output[];
    }
  }

  async forEach(items: Iterable<unknown>): Promise<void> {
    for await (const _ of this.map(0, items));
  }

  /** The other workers lose their shards, and so they stop too. */
  async stop(): Promise<void> {
    this.halt.abort();
    await Promise.all(this.chores);
    // If the store is away, the attempt's end fences its parts all the same, and the next attempt clears them.
    await this.site.store.clear(this.site.attempt).catch(() => {});
    await this.shift.letGo();
  }

  private async offer(stage: number, items: readonly unknown[]): Promise<Offered> {
    const part = { position: this.positions++, done: 0, finished: false };
    this.offered.set(part.position, part);
    await this.site.store.offer(this.site.attempt, { position: part.position, stage, items });
    this.shift.bell.ring();
    return part;
  }

  private async watch(): Promise<void> {
    for (let done = 0; ; await this.news.wait(this.signal)) {
      for (const state of await this.site.store.survey(this.site.attempt)) {
        if (state.error) throw asThrown(state.error);
        const part = this.offered.get(state.position);
        if (!part) continue;
        // A part's new holder counts from nothing.
        done += Math.max(0, state.done - part.done);
        part.done = Math.max(part.done, state.done);
        part.finished = state.finished;
      }
      await this.terms.onProgress?.(done);
      this.changed();
    }
  }

  private inBackground(chore: Promise<void>): void {
    this.chores.push(chore.catch((error) => this.halt.abort(error)));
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

function asThrown({ code, message }: ShardError): Error {
  return code === "internal" ? new Error(message) : new TunesmithError(code, message);
}

export async function* inShards<T>(items: AsyncIterable<T> | Iterable<T>, size: number): AsyncGenerator<T[]> {
  const part: T[] = [];
  let chars = 0;
  for await (const item of items) {
    part.push(item);
    chars += JSON.stringify(item).length;
    if (part.length < size && chars < PART_CHARS) continue;
    yield part.splice(0);
    chars = 0;
  }
  if (part.length > 0) yield part;
}
