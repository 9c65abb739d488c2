import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { messageOf } from "../../domain/errors.ts";
import { cursorFrom, listAll } from "../../domain/page.ts";
import { isTrainingRun } from "../../domain/runs/kind-names.ts";
import type { Run } from "../../domain/runs/run.ts";
import { scoreSteps } from "../../domain/runs/scalars.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import type { Clock } from "../../ports/clock.ts";
import type { RunStore } from "../../ports/run-store.ts";
import type { TrackedRun, Tracker } from "../../ports/tracker.ts";
import { TOKENS } from "../tokens.ts";

const POLL_MS = 1000;
const RETRY_MS = 15_000;
const CALL_LIMIT_MS = 30_000;
const CLOSE_LIMIT_MS = 5000;
const STEPS_PER_CALL = 200;

export interface TrackedAttempt {
  readonly run: Run;
  /** Aborts once the attempt's outcome has been stored. */
  readonly over: AbortSignal;
  warn(message: string): Promise<void>;
}

/**
 * Copies metrics from the database to the config's trackers, such as MLflow. A run never waits for this, so a tracker
 * that is slow or down costs the run nothing, and catches up when it is back.
 */
@injectable()
export class MetricTracking {
  /** The copying that is under way for each tracker and run. */
  private readonly copying = new Map<string, Promise<void>>();
  private readonly closed = new AbortController();

  constructor(
    @inject(TOKENS.runStore) private readonly store: RunStore,
    @inject(TOKENS.trackers) private readonly trackers: ReadonlyMap<string, Tracker>,
    @inject(TOKENS.clock) private readonly clock: Clock,
    @inject(TOKENS.logger) private readonly logger: Logger,
  ) {}

  /** Starts copying a run's metrics in the background. Call it before the attempt takes a step. */
  async follow(attempt: TrackedAttempt): Promise<void> {
    const { id, kind } = attempt.run;
    const hasMetrics = kind === "eval" || isTrainingRun(attempt.run);
    if (this.trackers.size === 0 || !hasMetrics) return;
    const step = (await listAll((page) => this.store.checkpoints(id, page))).at(-1)?.step ?? 0;
    for (const [name, tracker] of this.trackers) {
      const key = `${name} ${id}`;
      const copying: Promise<void> = Promise.resolve(this.copying.get(key))
        .then(() => this.copy(tracker, attempt, step, this.warnOnce(name, attempt)))
        .finally(() => this.copying.get(key) === copying && this.copying.delete(key));
      this.copying.set(key, copying);
    }
  }

  /** Waits a few seconds for the trackers to receive the outcomes of the last runs. */
  async close(): Promise<void> {
    const cancel = this.clock.after(CLOSE_LIMIT_MS, () => this.closed.abort(new Error("The service stopped first.")));
    await Promise.all(this.copying.values());
    cancel();
  }

  private async copy(tracker: Tracker, { run, over }: TrackedAttempt, from: number, warn: WarnOfError): Promise<void> {
    let tracked: TrackedRun | undefined;
    let next = from;
    for (let isLast = false; !isLast; ) {
      isLast = over.aborted;
      try {
        const latest = await this.store.find(run.id);
        if (!latest) return;
        if (!tracked) {
          tracked = await this.limited((signal) => tracker.open(run, next, signal));
          next = tracked.nextStep;
        }
        for await (const step of this.send(run.id, next, tracked)) next = step;
        if (isLast) await this.finish(latest, tracked);
      } catch (error) {
        // The failed call may have reached the tracker, so the run is opened again to learn which steps it has.
        tracked = undefined;
        await warn(error);
      }
      if (!isLast) await this.pause(tracked ? POLL_MS : RETRY_MS, over);
    }
  }

  /** Sends the stored metrics to a tracker, and after each call yields the next step to send. */
  private async *send(id: string, from: number, tracked: TrackedRun): AsyncGenerator<number> {
    for (let cursor = cursorFrom(from); ; ) {
      const { data, next_cursor } = await this.store.metrics(id, { limit: STEPS_PER_CALL, cursor });
      const last = data.at(-1);
      if (!last) return;
      await this.limited((signal) => tracked.log(data, signal));
      yield last.step + 1;
      if (next_cursor === null) return;
      cursor = next_cursor;
    }
  }

  private finish(run: Run, tracked: TrackedRun): Promise<void> {
    return this.limited(async (signal) => {
      await tracked.log(scoreSteps(run), signal);
      await tracked.end?.(run, signal);
    });
  }

  private async limited<T>(call: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const late = new AbortController();
    const reason = `It gave no answer in ${CALL_LIMIT_MS / 1000} seconds.`;
    const cancel = this.clock.after(CALL_LIMIT_MS, () => late.abort(new Error(reason)));
    const signal = AbortSignal.any([late.signal, this.closed.signal]);
    return unlessAborted(call(signal), signal).finally(cancel);
  }

  private async pause(ms: number, over: AbortSignal): Promise<void> {
    const elapsed = new Promise<void>((resolve) => this.clock.after(ms, resolve));
    await unlessAborted(elapsed, over).catch(() => {});
  }

  private warnOnce(name: string, attempt: TrackedAttempt): WarnOfError {
    const opening = `The ${name} tracker fell behind`;
    let warned = attempt.run.warnings.some((warning) => warning.startsWith(opening));
    return async (error) => {
      if (warned) return;
      warned = true;
      const message = `${opening}, and the run goes on: ${messageOf(error)}`;
      this.logger.warn({ run: attempt.run.id }, message);
      // A run that has ended accepts no more warnings, so the message is then only in the log.
      await attempt.warn(message).catch(() => {});
    };
  }
}

type WarnOfError = (error: unknown) => Promise<void>;
