import { setTimeout as pause } from "node:timers/promises";
import { inject, injectable } from "inversify";
import type { Logger } from "pino";
import { hasCode, messageOf, TunesmithError } from "../../domain/errors.ts";
import { asDiskFull } from "../../domain/operations/storage/disk-full.ts";
import { backoffMs } from "../../domain/retry.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { JobQueue } from "../../ports/job-queue.ts";
import type { RunAttempt, RunOutcome, RunStore } from "../../ports/run-store.ts";
import type { Tracker } from "../../ports/tracker.ts";
import { TOKENS } from "../tokens.ts";
import { RunKinds } from "./kinds.ts";
import { RunContext } from "./run-context.ts";
import { Runs } from "./runs.ts";
import { ShardHelper } from "./sharding/shard-helper.ts";
import { Shutdown } from "./shutdown.ts";
import { Tracking } from "./tracking.ts";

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
  constructor(
    @inject(TOKENS.runStore) private readonly store: RunStore,
    @inject(TOKENS.artifacts) private readonly artifacts: ArtifactStore,
    @inject(TOKENS.jsonlTracker) private readonly tracker: Tracker | undefined,
    @inject(RunKinds) private readonly kinds: RunKinds,
    @inject(Runs) private readonly runs: Runs,
    @inject(Tracking) private readonly tracking: Tracking,
    @inject(ShardHelper) private readonly shardHelper: ShardHelper,
    @inject(Shutdown) private readonly shutdown: Shutdown,
    @inject(TOKENS.queue) private readonly queue: JobQueue,
    @inject(TOKENS.logger) private readonly logger: Logger,
  ) {}

  /** Once `cancelling` aborts, the run saves what it can and ends as cancelled. `signal` stops it at once. */
  async handle(id: string, signal: AbortSignal, cancelling: AbortSignal): Promise<void> {
    const isWanted = (): boolean => !signal.aborted && !cancelling.aborted && !this.shutdown.signal.aborted;
    const claim = async (): Promise<RunAttempt | undefined> => (isWanted() ? this.store.claim(id) : undefined);
    try {
      for (let outages = 0; ; ) {
        const attempt = await despiteOutages(claim, signal);
        if (!attempt) return;
        this.logger.info({ run: id, crashes: attempt.crashes }, "run started");
        const outcome = await this.shardHelper.whileLeading(id, () => this.settle(attempt, signal, cancelling));
        if (outcome === "crashed") continue;
        this.logger.info({ run: id, ...outcome }, "run stopped");
        if (outcome.status !== "queued" || !isWanted()) return;
        // Nobody asked it to stop, so storage failed it. It was put down, and so the next claim counts no crash.
        await backOff(outages++, signal);
      }
    } catch (error) {
      // A conflict means that the run was cancelled or taken over. Otherwise it stays unfinished, and is queued again.
      if (!hasCode(error, "conflict")) this.logger.error({ run: id, err: error }, "run's outcome was not stored");
      else await this.sweep(id).catch((err) => this.logger.warn({ run: id, err }, "deleted run's files were left"));
    }
  }

  /** A cancelled run can be deleted while its last step is still writing files. */
  private async sweep(id: string): Promise<void> {
    if (!(await this.store.find(id))) await this.artifacts.removeFolder(`runs/${id}`);
  }

  /** Makes the attempt and stores its outcome, with the trackers following. */
  private async settle(
    attempt: RunAttempt,
    signal: AbortSignal,
    cancelling: AbortSignal,
  ): Promise<RunOutcome | "crashed"> {
    const { store, artifacts, tracker, runs } = this;
    const { isShared } = this.queue;
    const run = new RunContext(attempt, { store, artifacts, tracker, runs, isShared }, signal);
    const over = new AbortController();
    for (const stopping of [this.shutdown.signal, cancelling]) {
      if (stopping.aborted) run.askToStop();
      stopping.addEventListener("abort", () => run.askToStop(), { signal: over.signal });
    }
    try {
      const reached = await this.execute(attempt, run, over.signal);
      const isCancelled = cancelling.aborted && (reached === "crashed" || reached.status === "queued");
      const outcome = isCancelled ? ({ status: "cancelled" } as const) : reached;
      if (outcome !== "crashed") await despiteOutages(() => attempt.end(outcome), signal);
      return outcome;
    } finally {
      over.abort();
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
        // Shown if only the artifact store is away.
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

/** Tries for as long as storage is away or too full even for this, or until `signal` aborts. */
async function despiteOutages<T>(call: () => Promise<T>, signal: AbortSignal): Promise<T> {
  for (let failures = 0; ; failures++) {
    try {
      return await call();
    } catch (error) {
      if (!(hasCode(error, "storage_unavailable") || asDiskFull(error)) || signal.aborted) throw error;
      await backOff(failures, signal);
    }
  }
}

async function backOff(failures: number, signal: AbortSignal): Promise<void> {
  await pause(backoffMs(failures + 1, BACKOFF), undefined, { signal }).catch(() => {});
}
