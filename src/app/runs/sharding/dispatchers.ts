import { inject, injectable } from "inversify";
import type { Clock } from "../../../ports/clock.ts";
import type { CachedReply, ReplyCache } from "../../../ports/reply-cache.ts";
import type { RunShardStore } from "../../../ports/shard-store.ts";
import { forEachConcurrently } from "../../concurrency/for-each-concurrently.ts";
import { groupCommit } from "../../concurrency/group-commit.ts";
import { TaskGroup } from "../../concurrency/task-group.ts";
import type { Config } from "../../config/config.ts";
import { TOKENS } from "../../tokens.ts";
import { type Dispatcher, type DispatchOptions, type ItemProcessor, type Shard, shardSize } from "../item-processor.ts";
import type { RunContext } from "../run-context.ts";
import { inShards, ShardCoordinator } from "./shard-coordinator.ts";

/**
 * How many items are in progress for each call in flight. With fewer, one slow reply would leave the other slots idle.
 */
export const ITEMS_PER_CALL = 4;

/** Gives a run its dispatcher, so that a kind of run is written the same way for one process and for many. */
@injectable()
export class Dispatchers {
  private readonly keepReply = groupCommit<CachedReply>((entries) => this.replies.put(entries));

  constructor(
    @inject(TOKENS.shardStore) private readonly store: RunShardStore | undefined,
    @inject(TOKENS.replyCache) private readonly replies: ReplyCache,
    @inject(TOKENS.clock) private readonly clock: Clock,
    @inject(TOKENS.config) private readonly config: Pick<Config, "runs">,
  ) {}

  /** Call this before reading a run's saved progress, so that no worker of an earlier attempt adds to it unseen. */
  async dropOldShards(run: RunContext): Promise<void> {
    await this.store?.clear(run.attemptId);
  }

  open(run: RunContext, processor: ItemProcessor, options: DispatchOptions): Dispatcher {
    const { store, clock, keepReply } = this;
    if (!store) return new LocalDispatcher(processor, { addSample: run.addSample, keepReply }, options);
    const leaseMs = this.config.runs.lease_seconds * 1000;
    return new ShardCoordinator({ attempt: run.attemptId, store, clock, leaseMs }, processor, options);
  }
}

/** The dispatcher of a single process, whose shards need not be stored or leased. */
class LocalDispatcher implements Dispatcher {
  private readonly tasks: TaskGroup;
  private done = 0;

  constructor(
    private readonly processor: ItemProcessor,
    private readonly writes: Pick<Shard<unknown>, "addSample" | "keepReply">,
    private readonly options: DispatchOptions,
  ) {
    this.tasks = new TaskGroup(processor.concurrency * ITEMS_PER_CALL, options.signal);
  }

  map<Output>(stage: number, items: AsyncIterable<unknown>): AsyncIterable<Output> {
    return this.tasks.flatMap(items, async (item) => {
      const tasks = await this.tasksOf(stage, [item]);
      return (await Promise.all(tasks.map((task) => task()))) as Output[];
    });
  }

  async forEach(items: Iterable<unknown>): Promise<void> {
    const { concurrency } = this.processor;
    await this.options.onProgress?.(this.done);
    await forEachConcurrently(this.allTasks(items), { concurrency, signal: this.tasks.signal }, (task) =>
      this.tasks.run(async () => {
        await task();
        this.done++;
        await this.options.onProgress?.(this.done);
      }),
    );
  }

  stop(): Promise<void> {
    return this.tasks.stop();
  }

  private async *allTasks(items: Iterable<unknown>): AsyncGenerator<() => Promise<unknown>> {
    for await (const shard of inShards(items, shardSize(this.processor))) yield* await this.tasksOf(0, shard);
  }

  private tasksOf(stage: number, items: readonly unknown[]): Promise<(() => Promise<unknown>)[]> {
    return this.processor.tasksOf({ stage, items, signal: this.tasks.signal, ...this.writes });
  }
}
