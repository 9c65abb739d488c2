import { setMaxListeners } from "node:events";
import { getOrCreate } from "../../domain/collections.ts";
import { messageOf } from "../../domain/errors.ts";
import type { PinnedChatModel } from "../../domain/models/pinned-model.ts";
import { today } from "../../domain/models/renderers/prompt-date.ts";
import { asDiskFull } from "../../domain/operations/storage/disk-full.ts";
import { cursorFrom, paged } from "../../domain/page.ts";
import type { Checkpoint } from "../../domain/runs/checkpoint.ts";
import type { Progress, Run, Sample, StepMetrics } from "../../domain/runs/run.ts";
import type { DownloadOptions } from "../../ports/model-hub.ts";
import type { AttemptId, RunAttempt, RunStore } from "../../ports/run-store.ts";
import type { TrackedRun } from "../../ports/tracker.ts";
import { groupCommit } from "../concurrency/group-commit.ts";
import { exportRunFiles, type RunFilePorts } from "./run-files.ts";

export interface RunContextPorts extends RunFilePorts {
  /** Whether other processes take runs from the same queue. */
  readonly isShared: boolean;
  readonly runs: { ensure(spec: object, key: string): Promise<void> };
  /** Takes a child to its end. Once `askedToRequeue` aborts, the child saves what it can and is left queued. */
  runChild(spec: object, key: string, options: ChildRunOptions, askedToRequeue: AbortSignal): Promise<Run>;
  /** For a run that is itself a child: its parent's listener. */
  readonly onProgress?: ChildRunOptions["onProgress"];
}

export interface ChildRunOptions {
  /** Once this aborts, the child saves what it can and ends as cancelled. If it already has, no work is done. */
  readonly stop?: AbortSignal;
  /** Called with each of the child's progress reports. */
  onProgress?(progress: Progress): void;
}

export const PROGRESS_INTERVAL_MS = 200;

/** The part of a run's context that every worker has, including one that only processes some of its shards. */
export type WorkerRunContext = Pick<RunContext, "id" | "signal" | "fetching" | "model">;

export async function modelOf(
  store: Pick<RunStore, "find" | "models">,
  run: string,
  name: string,
): Promise<PinnedChatModel> {
  const model = (await store.models(run))[name];
  const created = (await store.find(run))?.created_at;
  if (!model || !created) throw new Error(`Run ${run} did not pin the model ${name}.`);
  return { ...model, pinnedOn: today(new Date(created)) };
}

/** What a kind of run uses to report progress and save results, for the length of one attempt at a run. */
export class RunContext {
  readonly id: string;
  /** Aborts when the run is cancelled, taken over by another worker or returned to the queue. */
  readonly signal: AbortSignal;
  /**
   * The number that this attempt puts in its file names. A worker that was presumed dead may still write files, so
   * attempts must not share names, and the database records which files count. With a single process it is always 1.
   */
  readonly fileAttempt: number;
  /** Resolves once the sample is durable. Samples that finish together share a commit. */
  readonly addSample: (sample: Sample) => Promise<void>;
  /** Options for calls that may download a model, so that a download shows as progress and stops with the run. */
  readonly fetching: DownloadOptions;
  private readonly requeued = new AbortController();
  private readonly askedToStop = new AbortController();
  /** The calls of `runChild` that have not settled, by key. */
  private readonly children = new Map<string, Promise<Run>>();
  private onStop = (): void => this.requeue();
  private readonly warnings: Set<string>;
  private tracked: TrackedRun | undefined;
  private lastProgress: Progress | undefined;
  private reported: { stage: string; at: number; detailed: boolean } | undefined;

  constructor(
    private readonly attempt: RunAttempt,
    private readonly ports: RunContextPorts,
    job: AbortSignal,
  ) {
    const signal = AbortSignal.any([job, this.requeued.signal]);
    // A step has a call in flight for each of its rows, and Node would report that many listeners as a leak.
    setMaxListeners(0, signal);
    this.id = attempt.run.id;
    this.signal = signal;
    this.fileAttempt = ports.isShared ? attempt.number : 1;
    this.warnings = new Set(attempt.run.warnings);
    this.addSample = groupCommit((samples) => attempt.addSamples(samples));
    this.fetching = {
      signal,
      onDownload: ({ file, bytes, totalBytes }) => {
        // A failure to report progress is ignored, because the next write of results will raise it again.
        this.progress({ stage: "downloading", done: bytes, total: totalBytes, detail: file }).catch(() => {});
      },
    };
  }

  /** Called when the process is stopping or the run is being cancelled. By default the attempt ends at once. */
  askToStop(): void {
    this.askedToStop.abort();
    this.onStop();
  }

  /** Lets work save before it stops. `notify` is called instead of aborting, and the work must then call `requeue`. */
  onStopRequested(notify: () => void): void {
    this.onStop = notify;
  }

  /** Ends this attempt and returns the run to the queue, for another worker or the next start to carry on with. */
  requeue(): void {
    this.requeued.abort();
  }

  /** The run as it was stored when this attempt began. */
  get record(): Run {
    return this.attempt.run;
  }

  /** Identifies this attempt to other stores, so that they can refuse its writes once it is over. */
  get attemptId(): AttemptId {
    return { run: this.id, number: this.attempt.number };
  }

  model(name: string): Promise<PinnedChatModel> {
    return modelOf(this.ports.store, this.id, name);
  }

  /** Reports progress. It is cheap to call often, since only a few reports a second, and a stage's last, are stored. */
  async progress(progress: Progress): Promise<void> {
    this.lastProgress = progress;
    // A listener usually reports the parent's progress, and that promise's rejection must not go unhandled.
    if (this.ports.onProgress) await this.ports.onProgress(progress);
    const now = performance.now();
    const recent = this.reported?.stage === progress.stage && now - this.reported.at < PROGRESS_INTERVAL_MS;
    const detailed = progress.detail !== undefined;
    if (recent && detailed === this.reported?.detailed && progress.done < progress.total) return;
    this.reported = { stage: progress.stage, at: now, detailed };
    await this.attempt.report({ progress });
  }

  /** Stores the last progress that was reported, which `progress` may have held back. */
  async flushProgress(): Promise<void> {
    await this.attempt.report({ progress: this.lastProgress });
  }

  /** Shows what the run is waiting for beside its progress, until the next progress report. */
  async explainDelay(detail: string | undefined): Promise<void> {
    if (this.lastProgress) await this.progress({ ...this.lastProgress, detail });
  }

  async warn(message: string): Promise<void> {
    if (!this.warnings.has(message)) await this.attempt.report({ warnings: [...this.warnings.add(message)] });
  }

  /** Removes the warnings of an earlier attempt that no longer hold. */
  async retract(isStale: (warning: string) => boolean): Promise<void> {
    const stale = [...this.warnings].filter(isStale);
    for (const warning of stale) this.warnings.delete(warning);
    if (stale.length > 0) await this.attempt.report({ warnings: [...this.warnings] });
  }

  async log(metrics: StepMetrics): Promise<void> {
    await this.attempt.addMetrics(metrics);
    await this.track(async () => this.tracked?.log([metrics]));
  }

  async metricsAt(step: number): Promise<StepMetrics | undefined> {
    return (await this.ports.store.metrics(this.id, { limit: 1, cursor: cursorFrom(step) })).data[0];
  }

  samples(ofRun = this.id): AsyncIterable<Sample> {
    return paged((page) => this.ports.store.samples(ofRun, page));
  }

  dropSamples(from: number): Promise<void> {
    return this.attempt.dropSamples(from);
  }

  metrics(ofRun = this.id): AsyncIterable<StepMetrics> {
    return paged((page) => this.ports.store.metrics(ofRun, page));
  }

  checkpoints(ofRun = this.id): AsyncIterable<Checkpoint> {
    return paged((page) => this.ports.store.checkpoints(ofRun, page));
  }

  /** Queues another run, once for each key, however many attempts ask for it. */
  spawn(spec: object, key: string): Promise<void> {
    return this.ports.runs.ensure(spec, key);
  }

  /**
   * Executes another run as a part of this one, at once and without a slot of the queue, and resolves with it as it
   * ended. The child is stored once for each key, so the first spec wins. One that has succeeded or failed is returned
   * as it is. Any other carries on from its saved progress, even one that an earlier `stop` cancelled.
   *
   * When this run is asked to stop, the child saves what it can, and this rejects with the reason of `signal`.
   */
  runChild(spec: object, key: string, options: ChildRunOptions = {}): Promise<Run> {
    return getOrCreate(this.children, key, () => {
      const child = this.finishChild(spec, key, options).finally(() => this.children.delete(key));
      // The caller may be waiting for another child when this one is stopped.
      child.catch(() => {});
      return child;
    });
  }

  /** Finds the child that `runChild` stored under this key, in this attempt or an earlier one. */
  child(key: string): Promise<Run | undefined> {
    return this.ports.store.findChild(this.id, key);
  }

  /** Stops the children that the run's work left running, and waits for them to save. */
  async stopChildren(): Promise<void> {
    this.askedToStop.abort();
    await Promise.allSettled(this.children.values());
  }

  private async finishChild(spec: object, key: string, options: ChildRunOptions): Promise<Run> {
    if (this.record.parent !== null) throw new Error(`Run ${this.id} is a child, and so cannot have children.`);
    const stopping = AbortSignal.any([this.signal, this.askedToStop.signal]);
    try {
      stopping.throwIfAborted();
      const child = await this.ports.runChild(spec, key, options, stopping);
      stopping.throwIfAborted();
      return child;
    } catch (error) {
      if (stopping.aborted) this.requeue();
      throw this.signal.aborted ? this.signal.reason : error;
    }
  }

  async addCheckpoint(checkpoint: Checkpoint): Promise<void> {
    await this.attempt.addCheckpoint(checkpoint);
    await exportRunFiles(this.id, this.ports);
  }

  /** Rewrites the run's metrics and checkpoint files to match the last checkpoint, and returns that checkpoint. */
  async rewind(): Promise<Checkpoint | undefined> {
    const last = (await exportRunFiles(this.id, this.ports)).at(-1);
    await this.track(async () => {
      this.tracked = await this.ports.tracker?.open(this.attempt.run, last?.step ?? 0);
    });
    return last;
  }

  /** Turns a tracker's failure into a warning. The tracker holds only a copy of the metrics, so the run can go on. */
  private async track(use: () => Promise<void>): Promise<void> {
    await use().catch((error) => {
      // A full disk may have left half a line in the file. Resuming the run repairs that, and appending would not.
      if (asDiskFull(error)) throw error;
      return this.warn(`The tracker missed metrics: ${messageOf(error)}`);
    });
  }
}
