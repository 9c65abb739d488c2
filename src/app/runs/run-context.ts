import { setMaxListeners } from "node:events";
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
import { exportRunFiles, type FilePorts } from "./run-files.ts";

export interface RunPorts extends FilePorts {
  /** Whether other processes work on these runs too. */
  readonly isShared: boolean;
  readonly runs: { ensure(spec: object, key: string): Promise<void> };
}

export const PROGRESS_INTERVAL_MS = 200;

/** What any worker sees of a run, whether it leads the run or helps with it. */
export type RunView = Pick<RunContext, "id" | "signal" | "fetching" | "model">;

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

/** What a kind of run sees of its own run, for the length of one attempt. */
export class RunContext {
  readonly id: string;
  /** Aborts when the run is cancelled, taken over or put down. */
  readonly signal: AbortSignal;
  /**
   * A worker that was presumed dead may still write files, so each attempt keeps its own under this number, and says in
   * the store which count. With only one process nobody writes late, and it stays 1.
   */
  readonly fileAttempt: number;
  /** Resolves once the sample is durable. Samples that finish together share a commit. */
  readonly addSample: (sample: Sample) => Promise<void>;
  /** For calls that may download: they show as progress, and stop with the run. */
  readonly fetching: DownloadOptions;
  private readonly putDown = new AbortController();
  private onStop = (): void => this.requeue();
  private readonly warnings: Set<string>;
  private tracked: TrackedRun | undefined;
  private lastProgress: Progress | undefined;
  private reported: { stage: string; at: number; detailed: boolean } | undefined;

  constructor(
    private readonly attempt: RunAttempt,
    private readonly ports: RunPorts,
    job: AbortSignal,
  ) {
    const signal = AbortSignal.any([job, this.putDown.signal]);
    // A step has a call in flight for each of its rows, which Node would report as a leak.
    setMaxListeners(0, signal);
    this.id = attempt.run.id;
    this.signal = signal;
    this.fileAttempt = ports.isShared ? attempt.number : 1;
    this.warnings = new Set(attempt.run.warnings);
    this.addSample = groupCommit((samples) => attempt.addSamples(samples));
    this.fetching = {
      signal,
      onDownload: ({ file, bytes, totalBytes }) => {
        // If the store is failing, the next write that matters will say so.
        this.progress({ stage: "downloading", done: bytes, total: totalBytes, detail: file }).catch(() => {});
      },
    };
  }

  /** The process is stopping, or the run is being cancelled. The run is put down at once, unless it has asked for notice. */
  askToStop(): void {
    this.onStop();
  }

  /** For work that has something to save first. Once `notify` is called, it should do that, and then `leave`. */
  onStopRequested(notify: () => void): void {
    this.onStop = notify;
  }

  /** Puts the run down, for another worker or the next start to carry on with. */
  requeue(): void {
    this.putDown.abort();
  }

  /** The run as it was stored when this attempt began. */
  get record(): Run {
    return this.attempt.run;
  }

  /** For a write elsewhere that must be refused once this attempt is over. */
  get attemptId(): AttemptId {
    return { run: this.id, number: this.attempt.number };
  }

  model(name: string): Promise<PinnedChatModel> {
    return modelOf(this.ports.store, this.id, name);
  }

  /** Cheap to call often: within a stage, only a few reports a second and the last one are stored. */
  async progress(progress: Progress): Promise<void> {
    this.lastProgress = progress;
    const now = performance.now();
    const recent = this.reported?.stage === progress.stage && now - this.reported.at < PROGRESS_INTERVAL_MS;
    const detailed = progress.detail !== undefined;
    if (recent && detailed === this.reported?.detailed && progress.done < progress.total) return;
    this.reported = { stage: progress.stage, at: now, detailed };
    await this.attempt.report({ progress });
  }

  /** Says beside the last progress what the run is waiting for, until it next makes any. */
  async explainDelay(detail: string | undefined): Promise<void> {
    if (this.lastProgress) await this.progress({ ...this.lastProgress, detail });
  }

  async warn(message: string): Promise<void> {
    if (!this.warnings.has(message)) await this.attempt.report({ warnings: [...this.warnings.add(message)] });
  }

  /** Takes back the warnings of an earlier attempt that no longer hold. */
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

  samples(): AsyncIterable<Sample> {
    return paged((page) => this.ports.store.samples(this.id, page));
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

  async addCheckpoint(checkpoint: Checkpoint): Promise<void> {
    await this.attempt.addCheckpoint(checkpoint);
    await exportRunFiles(this.id, this.ports);
  }

  /** Returns the checkpoint to carry on from, after bringing the run's files back in line with it. */
  async rewind(): Promise<Checkpoint | undefined> {
    const last = (await exportRunFiles(this.id, this.ports)).at(-1);
    await this.track(async () => {
      this.tracked = await this.ports.tracker?.open(this.attempt.run, last?.step ?? 0);
    });
    return last;
  }

  /** A tracker holds only a copy, so its failure is not the run's. */
  private async track(use: () => Promise<void>): Promise<void> {
    await use().catch((error) => {
      // A full disk may have torn a line, which resuming mends and a further line would not.
      if (asDiskFull(error)) throw error;
      return this.warn(`The tracker missed metrics: ${messageOf(error)}`);
    });
  }
}
