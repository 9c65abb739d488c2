import { setMaxListeners } from "node:events";
import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { type ErrorCode, hasCode, messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { AttemptId, RunStore } from "../../../ports/run-store.ts";
import type { ShardError, ShardStore } from "../../../ports/shard-store.ts";
import type { Config } from "../../config/config.ts";
import { TOKENS } from "../../tokens.ts";
import { RunKinds } from "../kinds.ts";
import { modelOf } from "../run-context.ts";
import { Shutdown } from "../shutdown.ts";
import type { ItemProcessor } from "./item-processor.ts";
import { ShardWorker, type SharedAttempt } from "./shard-worker.ts";
import { Wakeup } from "./wakeup.ts";

/**
 * Lends this worker's free slots to runs that other workers lead. Helping takes no slot of the queue's, so it never
 * keeps a run waiting: the run starts, and the helper gives way.
 */
@injectable()
export class ShardHelper {
  private readonly leading = new Set<{ readonly run: string }>();
  /** By run, in the order joined. */
  private readonly helping = new Map<string, Promise<void>>();
  /** Runs that this worker failed at, and when it may try again. */
  private readonly resting = new Map<string, number>();
  private readonly cutOff = new AbortController();
  private looking: Promise<void> | undefined;

  constructor(
    @inject(TOKENS.config) private readonly config: Pick<Config, "runs">,
    @inject(TOKENS.clock) private readonly clock: Clock,
    @inject(TOKENS.logger) private readonly logger: Logger,
    @inject(Shutdown) private readonly shutdown: Shutdown,
    @inject(RunKinds) private readonly kinds: RunKinds,
    @inject(TOKENS.runStore) private readonly runs: RunStore,
    @inject(TOKENS.shardStore) private readonly parts: ShardStore | undefined,
  ) {
    setMaxListeners(0, this.cutOff.signal);
  }

  /** Counts a run that this worker leads against its slots, for as long as `work` takes. */
  async whileLeading<T>(run: string, work: () => Promise<T>): Promise<T> {
    const attempt = { run };
    this.leading.add(attempt);
    try {
      return await work();
    } finally {
      this.leading.delete(attempt);
    }
  }

  /** It goes on until the process is asked to stop. */
  startHelping(): void {
    this.looking = this.parts && this.lookForWork(this.parts);
  }

  /** After the process has been asked to stop, waits for the parts in hand to be finished. */
  async drain(): Promise<void> {
    await this.looking;
    await Promise.all(this.helping.values());
  }

  /** Gives them back unfinished. */
  close(): Promise<void> {
    this.cutOff.abort();
    return this.drain();
  }

  private async lookForWork(parts: ShardStore): Promise<void> {
    const signal = AbortSignal.any([this.shutdown.signal, this.cutOff.signal]);
    for (const bell = new Wakeup(this.clock); !signal.aborted; await bell.wait(signal).catch(() => {})) {
      if (this.freeSlots() <= 0) continue;
      // A store that is away is reported by whatever needs it more.
      for (const attempt of await parts.needingWorkers(this.clock.now()).catch(() => [])) {
        if (!signal.aborted && this.canJoin(attempt.run)) this.join(this.siteOf(attempt, parts));
      }
    }
  }

  private siteOf(attempt: AttemptId, parts: ShardStore): SharedAttempt {
    return { attempt, store: parts, clock: this.clock, leaseMs: this.config.runs.lease_seconds * 1000 };
  }

  private freeSlots(): number {
    return this.config.runs.concurrency - this.leading.size - this.helping.size;
  }

  private canJoin(run: string): boolean {
    for (const [id, until] of this.resting) if (until <= this.clock.now()) this.resting.delete(id);
    const isAtIt = this.helping.has(run) || [...this.leading].some((attempt) => attempt.run === run);
    return this.freeSlots() > 0 && !isAtIt && !this.resting.has(run);
  }

  /** The last to join is the first to go. */
  private mustGiveWay(run: string): boolean {
    const slotsBefore = this.leading.size + [...this.helping.keys()].indexOf(run);
    return this.shutdown.signal.aborted || slotsBefore >= this.config.runs.concurrency;
  }

  private join(site: SharedAttempt): void {
    const { run } = site.attempt;
    const helped = this.helpWith(site).catch((err) => {
      if (this.cutOff.signal.aborted || hasCode(err, "conflict")) return;
      this.logger.warn({ run, err }, "could not help with run");
      this.resting.set(run, this.clock.now() + site.leaseMs);
    });
    this.helping.set(
      run,
      helped.finally(() => this.helping.delete(run)),
    );
  }

  private async helpWith(site: SharedAttempt): Promise<void> {
    const { signal } = this.cutOff;
    const id = site.attempt.run;
    const run = await this.runs.find(id);
    const view = { id, signal, fetching: { signal }, model: (name: string) => modelOf(this.runs, id, name) };
    const hand = run && (await this.kinds.named(run.spec.kind).openProcessor?.(run.spec, view));
    if (!hand) return;
    try {
      this.logger.info({ run: id }, "helping with run");
      await help(site, hand, { signal, mustGiveWay: () => this.mustGiveWay(id) });
    } finally {
      await hand.close();
    }
  }
}

/** Long enough to bridge the gaps in a pipeline's flow, so that its models are not opened again and again. */
const LINGER_MS = 2000;

/** Faults of this worker rather than of the run. Another worker may well succeed. */
const OWN_FAULTS: readonly ErrorCode[] = ["conflict", "storage_unavailable", "disk_full", "backend_crashed"];

interface HelpTerms {
  /** Gives up the calls in flight. */
  readonly signal: AbortSignal;
  /** If so, the helper finishes the parts that it holds, and takes no more. */
  mustGiveWay(): boolean;
}

/** A helper's side of a run that is spread. An error that would end the run if the leader met it is passed to it. */
export async function help(
  site: SharedAttempt,
  hand: ItemProcessor,
  { signal, mustGiveWay }: HelpTerms,
): Promise<void> {
  const shift = new ShardWorker(site, hand, { signal, staysOn: (idleMs) => idleMs < LINGER_MS && !mustGiveWay() });
  try {
    await shift.work();
  } catch (error) {
    await shift.letGo(signal.aborted ? undefined : faultOfRun(error));
    throw error;
  }
}

function faultOfRun(error: unknown): ShardError | undefined {
  if (!(error instanceof TunesmithError)) return { code: "internal", message: messageOf(error) };
  return OWN_FAULTS.includes(error.code) ? undefined : error;
}
