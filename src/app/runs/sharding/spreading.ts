import { setMaxListeners } from "node:events";
import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { hasCode } from "../../../domain/errors.ts";
import type { Clock } from "../../../ports/clock.ts";
import type { PartStore } from "../../../ports/part-store.ts";
import type { AttemptId, RunAttempt } from "../../../ports/run-store.ts";
import type { Config } from "../../config/config.ts";
import { TOKENS } from "../../tokens.ts";
import { kindOf } from "../kinds.ts";
import { modelOf } from "../run-context.ts";
import { RunTools } from "../run-tools.ts";
import { Shutdown } from "../shutdown.ts";
import { Bell } from "./bell.ts";
import { help } from "./help.ts";
import type { Site } from "./shift.ts";

/**
 * Lends this worker's free slots to runs that other workers lead. Helping takes no slot of the queue's, so it never
 * keeps a run waiting: the run starts, and the helper gives way.
 */
@injectable()
export class Spreading {
  private readonly leading = new Set<AttemptId>();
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
    @inject(RunTools) private readonly tools: RunTools,
    @inject(TOKENS.partStore) private readonly parts: PartStore | undefined,
  ) {
    setMaxListeners(0, this.cutOff.signal);
  }

  /** Counts the attempt against this worker's slots. It gets a site if it can be spread. */
  async lead<T>({ run, number }: RunAttempt, work: (site: Site | undefined) => Promise<T>): Promise<T> {
    const attempt = { run: run.id, number };
    this.leading.add(attempt);
    try {
      return await work(this.parts && this.siteOf(attempt, this.parts));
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

  private async lookForWork(parts: PartStore): Promise<void> {
    const signal = AbortSignal.any([this.shutdown.signal, this.cutOff.signal]);
    for (const bell = new Bell(this.clock); !signal.aborted; await bell.wait(signal).catch(() => {})) {
      if (this.freeSlots() <= 0) continue;
      // A store that is away is reported by whatever needs it more.
      for (const attempt of await parts.shortHanded(this.clock.now()).catch(() => [])) {
        if (!signal.aborted && this.canJoin(attempt.run)) this.join(this.siteOf(attempt, parts));
      }
    }
  }

  private siteOf(attempt: AttemptId, parts: PartStore): Site {
    return { attempt, parts, clock: this.clock, leaseMs: this.config.runs.lease_seconds * 1000 };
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

  private join(site: Site): void {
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

  private async helpWith(site: Site): Promise<void> {
    const { tools } = this;
    const { signal } = this.cutOff;
    const id = site.attempt.run;
    const run = await tools.history.find(id);
    const view = { id, signal, fetching: { signal }, model: (name: string) => modelOf(tools.history, id, name) };
    const hand = run && (await kindOf(run.spec).openHand?.(run.spec, view, tools));
    if (!hand) return;
    try {
      this.logger.info({ run: id }, "helping with run");
      await help(site, hand, { signal, mustGiveWay: () => this.mustGiveWay(id) });
    } finally {
      await hand.close();
    }
  }
}
