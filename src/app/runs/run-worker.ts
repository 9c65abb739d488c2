import { setTimeout as pause } from "node:timers/promises";
import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { hasCode, messageOf, TunesmithError } from "../../domain/errors.ts";
import { asDiskFull } from "../../domain/operations/storage/disk-full.ts";
import { backoffMs, withRetries } from "../../domain/retry.ts";
import type { Run } from "../../domain/runs/run.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { JobQueue } from "../../ports/job-queue.ts";
import type { AttemptId, RunAttempt, RunOutcome, RunStore } from "../../ports/run-store.ts";
import type { Tracker } from "../../ports/tracker.ts";
import { TOKENS } from "../tokens.ts";
import { RunKinds } from "./kinds.ts";
import { type ChildRunOptions, RunContext, type RunContextPorts } from "./run-context.ts";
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

/** What controls the work on one run, whether it came from the queue or from its parent. */
interface RunControls {
  /** Stops the run at once. */
  readonly signal: AbortSignal;
  /** Once this aborts, the run saves what it can and ends as cancelled. */
  readonly askedToStop: AbortSignal | undefined;
  /** Once this aborts, the run saves what it can and is left queued. */
  readonly askedToRequeue: AbortSignal;
  readonly parent?: AttemptId;
  readonly onProgress?: ChildRunOptions["onProgress"];
}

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

  /** How many of `runs.concurrency` slots the attempts take. A child shares its parent's. */
  get slotsTaken(): number {
    return [...this.attempts].filter(({ run }) => run.parent === null).length;
  }

  /** Once `askedToStop` aborts, the run saves what it can and ends as cancelled. `signal` stops it at once. */
  async handle(id: string, signal: AbortSignal, askedToStop: AbortSignal): Promise<void> {
    // The run stays unfinished after an error, and `RunRecovery` queues it again.
    await this.workOn(id, { signal, askedToStop, askedToRequeue: this.shutdown.signal }).catch((err) =>
      this.logger.error({ run: id, err }, "run's outcome was not stored"),
    );
  }

  /** Makes attempts at a run until it ends or is asked to stop. Returns false if it was cancelled or taken over. */
  private async workOn(id: string, controls: RunControls): Promise<boolean> {
    const { signal, askedToRequeue, parent } = controls;
    const isWanted = (): boolean => !signal.aborted && !askedToRequeue.aborted;
    const claim = async (): Promise<RunAttempt | undefined> => (isWanted() ? this.store.claim(id, parent) : undefined);
    try {
      for (let outages = 0; ; ) {
        const attempt = await retryUntilStored(claim, signal);
        if (!attempt) return true;
        this.logger.info({ run: id, parent: parent?.run, crashes: attempt.crashes }, "run started");
        const outcome = await this.attempt(attempt, controls);
        if (outcome === "crashed") continue;
        this.logger.info({ run: id, ...outcome }, "run stopped");
        if (outcome.status !== "queued" || !isWanted()) return true;
        // Nobody asked the run to stop, so storage must be unavailable. The run was requeued, so no crash is counted.
        await backOff(++outages, signal);
      }
    } catch (error) {
      if (!hasCode(error, "conflict")) throw error;
      await this.removeFilesIfDeleted(id).catch((err) =>
        this.logger.warn({ run: id, err }, "deleted run's files were left"),
      );
      return false;
    }
  }

  /** Takes a stored child to its end, and returns it as it ended. */
  private async workOnChild(child: Run, parent: RunContext, controls: RunControls): Promise<Run> {
    if (child.status === "succeeded" || child.status === "failed") return child;
    if (child.status === "cancelled" && controls.askedToStop?.aborted) return child;
    // A child is only ever cancelled or taken over along with its parent, whose own signal may not have aborted yet.
    if (!(await this.workOn(child.id, { ...controls, parent: parent.attemptId }))) parent.requeue();
    return this.runs.get(child.id);
  }

  /** Removes the files of a run that was cancelled and then deleted while its last step was still writing them. */
  private async removeFilesIfDeleted(id: string): Promise<void> {
    if (!(await this.store.find(id))) await this.artifacts.removeFolder(`runs/${id}`);
  }

  /** Makes one attempt at the run and stores its outcome. */
  private async attempt(attempt: RunAttempt, controls: RunControls): Promise<RunOutcome | "crashed"> {
    const { signal, askedToStop, askedToRequeue } = controls;
    const run = this.contextOf(attempt, controls);
    const over = new AbortController();
    this.attempts.add(attempt);
    for (const request of [askedToRequeue, askedToStop]) {
      if (request?.aborted) run.askToStop();
      request?.addEventListener("abort", () => run.askToStop(), { signal: over.signal });
    }
    try {
      const reached = await this.execute(attempt, run, over.signal);
      await run.stopChildren();
      const isCancelled = askedToStop?.aborted && (reached === "crashed" || reached.status === "queued");
      const outcome = isCancelled ? ({ status: "cancelled" } as const) : reached;
      if (isCancelled) await run.flushProgress().catch(() => {});
      if (outcome !== "crashed") await retryUntilStored(() => attempt.end(outcome), signal);
      return outcome;
    } finally {
      over.abort();
      this.attempts.delete(attempt);
    }
  }

  private contextOf(attempt: RunAttempt, { signal, onProgress }: RunControls): RunContext {
    const { store, artifacts, tracker, runs } = this;
    const { isShared } = this.queue;
    const runChild: RunContextPorts["runChild"] = async (spec, key, options, askedToRequeue) => {
      const child = await runs.ensureChild(run.attemptId, spec, key);
      const controls = { signal, askedToStop: options.stop, askedToRequeue, onProgress: options.onProgress };
      return this.workOnChild(child, run, controls);
    };
    const run = new RunContext(attempt, { store, artifacts, tracker, runs, isShared, runChild, onProgress }, signal);
    return run;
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
