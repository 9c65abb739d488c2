import { setMaxListeners } from "node:events";
import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { type ErrorCode, hasCode, messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { AttemptId, RunStore } from "../../../ports/run-store.ts";
import type { RunShardStore, ShardError } from "../../../ports/shard-store.ts";
import type { Config } from "../../config/config.ts";
import { TOKENS } from "../../tokens.ts";
import type { ItemProcessor } from "../item-processor.ts";
import { RunKinds } from "../kinds.ts";
import { modelOf } from "../run-context.ts";
import { RunWorker } from "../run-worker.ts";
import { Shutdown } from "../shutdown.ts";
import { type ShardedAttempt, ShardWorker } from "./shard-worker.ts";
import { Wakeup } from "./wakeup.ts";

/**
 * Uses this worker's free slots to process shards of runs that other workers lead. This never keeps a queued run
 * waiting: the run starts, and this worker stops taking other runs' shards.
 */
@injectable()
export class ShardHelper {
  /** The work in progress on each run that this worker helps with, in the order in which it joined them. */
  private readonly helping = new Map<string, Promise<void>>();
  /** For each run that this worker failed to help with, the time at which it may try again. */
  private readonly retryAt = new Map<string, number>();
  private readonly closing = new AbortController();
  private looking: Promise<void> | undefined;

  constructor(
    @inject(TOKENS.config) private readonly config: Pick<Config, "runs">,
    @inject(TOKENS.clock) private readonly clock: Clock,
    @inject(TOKENS.logger) private readonly logger: Logger,
    @inject(Shutdown) private readonly shutdown: Shutdown,
    @inject(RunWorker) private readonly runWorker: RunWorker,
    @inject(RunKinds) private readonly kinds: RunKinds,
    @inject(TOKENS.runStore) private readonly runs: RunStore,
    @inject(TOKENS.shardStore) private readonly store: RunShardStore | undefined,
  ) {
    setMaxListeners(0, this.closing.signal);
  }

  /** Starts looking for shards to process, until the process is asked to stop. */
  startHelping(): void {
    this.looking = this.store && this.lookForWork(this.store);
  }

  /** Waits for the shards that this worker holds to be finished. Call it after the process has been asked to stop. */
  async drain(): Promise<void> {
    await this.looking;
    await Promise.all(this.helping.values());
  }

  /** Stops at once, and releases the unfinished shards to other workers. */
  close(): Promise<void> {
    this.closing.abort();
    return this.drain();
  }

  private async lookForWork(store: RunShardStore): Promise<void> {
    const signal = AbortSignal.any([this.shutdown.signal, this.closing.signal]);
    for (const wakeup = new Wakeup(this.clock); !signal.aborted; await wakeup.wait(signal).catch(() => {})) {
      if (this.freeSlots() <= 0) continue;
      // An unavailable database is ignored here, since the runs that this worker leads report it.
      for (const attempt of await store.needingWorkers(this.clock.now()).catch(() => [])) {
        if (!signal.aborted && this.canJoin(attempt.run)) this.join(this.sharedAttempt(attempt, store));
      }
    }
  }

  private sharedAttempt(attempt: AttemptId, store: RunShardStore): ShardedAttempt {
    return { attempt, store, clock: this.clock, leaseMs: this.config.runs.lease_seconds * 1000 };
  }

  private freeSlots(): number {
    return this.config.runs.concurrency - this.runWorker.slotsTaken - this.helping.size;
  }

  private canJoin(run: string): boolean {
    for (const [id, until] of this.retryAt) if (until <= this.clock.now()) this.retryAt.delete(id);
    const isWorkingOnIt =
      this.helping.has(run) || [...this.runWorker.attempts].some((attempt) => attempt.run.id === run);
    return this.freeSlots() > 0 && !isWorkingOnIt && !this.retryAt.has(run);
  }

  /** Whether to stop taking a run's shards. When slots run short, the run that was joined last is left first. */
  private mustStop(run: string): boolean {
    const slotsBefore = this.runWorker.slotsTaken + [...this.helping.keys()].indexOf(run);
    return this.shutdown.signal.aborted || slotsBefore >= this.config.runs.concurrency;
  }

  private join(shared: ShardedAttempt): void {
    const { run } = shared.attempt;
    const helped = this.helpWith(shared).catch((err) => {
      if (this.closing.signal.aborted || hasCode(err, "conflict")) return;
      this.logger.warn({ run, err }, "could not help with run");
      this.retryAt.set(run, this.clock.now() + shared.leaseMs);
    });
    this.helping.set(
      run,
      helped.finally(() => this.helping.delete(run)),
    );
  }

  private async helpWith(shared: ShardedAttempt): Promise<void> {
    const { signal } = this.closing;
    const id = shared.attempt.run;
    const run = await this.runs.find(id);
    const view = { id, signal, fetching: { signal }, model: (name: string) => modelOf(this.runs, id, name) };
    const processor = run && (await this.kinds.named(run.spec.kind).openProcessor?.(run.spec, view));
    if (!processor) return;
    try {
      this.logger.info({ run: id }, "helping with run");
      await help(shared, processor, { signal, mustStop: () => this.mustStop(id) });
    } finally {
      await processor.close();
    }
  }
}

/**
 * How long a worker waits for another shard before it closes a run's models. It bridges the gaps between a pipeline's
 * shards.
 */
const IDLE_MS = 2000;

/** These errors come from this worker and not from the run, so another worker may well succeed. */
const WORKER_ERRORS: readonly ErrorCode[] = ["conflict", "storage_unavailable", "disk_full", "backend_crashed"];

interface ShardHelpOptions {
  /** Aborts the calls in flight. */
  readonly signal: AbortSignal;
  /** Once this is true, the worker finishes the shards that it holds and takes no more. */
  mustStop(): boolean;
}

/** Processes shards of a run that another worker leads. An error that must end the run is passed on to that worker. */
export async function help(
  shared: ShardedAttempt,
  processor: ItemProcessor,
  { signal, mustStop }: ShardHelpOptions,
): Promise<void> {
  const worker = new ShardWorker(shared, processor, {
    signal,
    keepsTaking: (idleMs) => idleMs < IDLE_MS && !mustStop(),
  });
  try {
    await worker.work();
  } catch (error) {
    await worker.release(signal.aborted ? undefined : errorOfRun(error));
    throw error;
  }
}

function errorOfRun(error: unknown): ShardError | undefined {
  if (!(error instanceof TunesmithError)) return { code: "internal", message: messageOf(error) };
  return WORKER_ERRORS.includes(error.code) ? undefined : error;
}
