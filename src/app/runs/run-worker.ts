import { setTimeout as pause } from "node:timers/promises";
import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { hasCode, messageOf, TunesmithError } from "../../domain/errors.ts";
import { asDiskFull } from "../../domain/operations/storage/disk-full.ts";
import { backoffMs, withRetries } from "../../domain/retry.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { JobQueue } from "../../ports/job-queue.ts";
import type { RunAttempt, RunOutcome, RunStore } from "../../ports/run-store.ts";
import type { Tracker } from "../../ports/tracker.ts";
import { TOKENS } from "../tokens.ts";
import { RunKinds } from "./kinds.ts";
import { RunContext } from "./run-context.ts";
import { Runs } from "./runs.ts";
import { Shutdown } from "./shutdown.ts";
import { MetricTracking } from "./tracking.ts";

const MAX_CRASHES = 3;
const BACKOFF = { initialMs: 100, maxMs: 5000 };

const TOO_MANY_CRASHES = {
  code: "backend_crashed",
  message:
    `The run crashed ${MAX_CRASHES} times in a row without saving progress. The usual cause is too little ` +
    "memory: free some and resume it, or start again with a smaller model or max_length.",
};

/** Takes a run from the queue to its end, through any crashes of its back end and outages of storage. */
@injectable()
export class RunWorker {
  /** The attempts that this process is making now. */
  readonly attempts = new Set<RunAttempt>();

  constructor(
    @inject(TOKENS.runStore) private readonly store: RunStore,
    @inject(TOKENS.artifacts) private readonly artifacts: ArtifactStore,
    @inject(TOKENS.jsonlTracker) private readonly tracker: Tracker | undefined,
    @inject(RunKinds) private readonly kinds: RunKinds,
    @inject(Runs) private readonly runs: Runs,
    @inject(MetricTracking) private readonly tracking: MetricTracking,
    @inject(Shutdown) private readonly shutdown: Shutdown,
    @inject(TOKENS.queue) private readonly queue: JobQueue,
    @inject(TOKENS.logger) private readonly logger: Logger,
  ) {}

  /** Once `askedToStop` aborts, the run saves what it can and ends as cancelled. `signal` stops it at once. */
  async handle(id: string, signal: AbortSignal, askedToStop: AbortSignal): Promise<void> {
    const isWanted = (): boolean => !signal.aborted && !askedToStop.aborted && !this.shutdown.signal.aborted;
    const claim = async (): Promise<RunAttempt | undefined> => (isWanted() ? this.store.claim(id) : undefined);
    try {
      for (let outages = 0; ; ) {
        const attempt = await retryUntilStored(claim, signal);
        if (!attempt) return;
        this.logger.info({ run: id, crashes: attempt.crashes }, "run started");
        const outcome = await this.attempt(attempt, signal, askedToStop);
        if (outcome === "crashed") continue;
        this.logger.info({ run: id, ...outcome }, "run stopped");
        if (outcome.status !== "queued" || !isWanted()) return;
        // Nobody asked the run to stop, so storage must be unavailable. The run was requeued, so no crash is counted.
        await backOff(++outages, signal);
      }
    } catch (error) {
      // A conflict means that the run was cancelled or taken over. After any other error it stays unfinished, and
      // `RunRecovery` queues it again.
      if (!hasCode(error, "conflict")) this.logger.error({ run: id, err: error }, "run's outcome was not stored");
      else
        await this.removeFilesIfDeleted(id).catch((err) =>
          this.logger.warn({ run: id, err }, "deleted run's files were left"),
        );
    }
  }

  /** Removes the files of a run that was cancelled and then deleted while its last step was still writing them. */
  private async removeFilesIfDeleted(id: string): Promise<void> {
    if (!(await this.store.find(id))) await this.artifacts.removeFolder(`runs/${id}`);
  }

  /** Makes one attempt at the run and stores its outcome. */
  private async attempt(
    attempt: RunAttempt,
    signal: AbortSignal,
    askedToStop: AbortSignal,
  ): Promise<RunOutcome | "crashed"> {
    const { store, artifacts, tracker, runs } = this;
    const { isShared } = this.queue;
    const run = new RunContext(attempt, { store, artifacts, tracker, runs, isShared }, signal);
    const over = new AbortController();
    this.attempts.add(attempt);
    for (const request of [this.shutdown.signal, askedToStop]) {
      if (request.aborted) run.askToStop();
      request.addEventListener("abort", () => run.askToStop(), { signal: over.signal });
    }
    try {
      const reached = await this.execute(attempt, run, over.signal);
      const isCancelled = askedToStop.aborted && (reached === "crashed" || reached.status === "queued");
      const outcome = isCancelled ? ({ status: "cancelled" } as const) : reached;
      if (isCancelled) await run.flushProgress().catch(() => {});
      if (outcome !== "crashed") await retryUntilStored(() => attempt.end(outcome), signal);
      return outcome;
    } finally {
      over.abort();
      this.attempts.delete(attempt);
    }
  }

  private async execute(attempt: RunAttempt, run: RunContext, over: AbortSignal): Promise<RunOutcome | "crashed"> {
    const { id, spec } = attempt.run;
    try {
      await this.tracking.follow({ run: attempt.run, over, warn: (message) => run.warn(message) });
      if (attempt.crashes >= MAX_CRASHES) return { status: "failed", error: TOO_MANY_CRASHES };
      run.signal.throwIfAborted();
      await run.progress({ stage: "loading", done: 0, total: 0 });
      const result = await this.kinds.named(spec.kind).execute(spec, run);
      return { status: "succeeded", result };
    } catch (thrown) {
      const error = asDiskFull(thrown) ?? thrown;
      if (run.signal.aborted) return { status: "queued" };
      if (hasCode(error, "storage_unavailable")) {
        this.logger.warn({ run: id, err: error }, "run is waiting for storage");
        // Users see this if the artifact store is unavailable but the database is not.
        await run.progress({ stage: "queued", done: 0, total: 0, detail: error.message }).catch(() => {});
        return { status: "queued" };
      }
      if (hasCode(error, "backend_crashed")) {
        await run.warn(`The run went back to its last saved progress: ${error.message}`).catch(() => {});
        return this.shutdown.signal.aborted ? { status: "queued" } : "crashed";
      }
      if (error instanceof TunesmithError)
        return { status: "failed", error: { code: error.code, message: error.message } };
      this.logger.error({ run: id, err: error }, "run failed unexpectedly");
      return { status: "failed", error: { code: "internal", message: messageOf(error) } };
    }
  }
}

/** Repeats a call for as long as storage is unavailable or the disk is full, or until `signal` aborts. */
function retryUntilStored<T>(call: () => Promise<T>, signal: AbortSignal): Promise<T> {
  return withRetries(call, (error, failures) => {
    if (!(hasCode(error, "storage_unavailable") || asDiskFull(error)) || signal.aborted) throw error;
    return backOff(failures, signal);
  });
}

async function backOff(failures: number, signal: AbortSignal): Promise<void> {
  await pause(backoffMs(failures, BACKOFF), undefined, { signal }).catch(() => {});
}
