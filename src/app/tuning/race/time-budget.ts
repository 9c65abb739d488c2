import type { Clock } from "../../../ports/clock.ts";
import type { DownloadOptions } from "../../../ports/model-hub.ts";
import type { RunContext } from "../../runs/run-context.ts";

const TICK_MS = 200;
const TICKS_PER_REPORT = 5;

/** Counts the seconds that a tune run has worked over all its attempts, downloads aside, and shows them as progress. */
export class TimeBudget {
  /** Use these options for every call that may download a model, so that the download is not counted. */
  readonly fetching: DownloadOptions;
  private startedAt: number;
  private activity = "";
  private download: { file: string; at: number } | undefined;
  private alarms: { at: number; controller: AbortController }[] = [];
  private cancelTick: () => void;

  constructor(
    readonly total: number,
    usedEarlier: number,
    private readonly clock: Clock,
    private readonly run: Pick<RunContext, "progress" | "fetching">,
  ) {
    this.startedAt = clock.now() - 1000 * usedEarlier;
    this.fetching = {
      signal: run.fetching.signal,
      onDownload: (progress) => {
        this.leaveOutDownload(progress.file, progress.bytes >= progress.totalBytes);
        run.fetching.onDownload?.(progress);
      },
    };
    this.cancelTick = clock.after(TICK_MS, () => this.tick(1));
  }

  get elapsed(): number {
    // During a download, the count stands still at the last time that bytes arrived.
    return ((this.download?.at ?? this.clock.now()) - this.startedAt) / 1000;
  }

  get left(): number {
    return this.total - this.elapsed;
  }

  /** A signal that aborts once this many more seconds of the budget are used. */
  alarm(seconds: number): AbortSignal {
    const controller = new AbortController();
    this.alarms.push({ at: this.elapsed + seconds, controller });
    return controller.signal;
  }

  /** Says what the run is doing now. */
  show(activity: string): void {
    this.activity = activity;
    // A download that failed never reports its end.
    if (this.download) this.leaveOutDownload(this.download.file, true);
    this.report();
  }

  /** Shows the run as complete, although it may not have needed all its time. */
  finish(): Promise<void> {
    this.stop();
    const seconds = Math.ceil(this.elapsed);
    return this.run.progress({ stage: "tuning", done: seconds, total: seconds });
  }

  stop(): void {
    this.cancelTick();
  }

  private leaveOutDownload(file: string, isOver: boolean): void {
    const now = this.clock.now();
    if (this.download) this.startedAt += now - this.download.at;
    this.download = isOver ? undefined : { file, at: now };
  }

  private tick(count: number): void {
    const { elapsed } = this;
    for (const { at, controller } of this.alarms) if (at <= elapsed) controller.abort();
    this.alarms = this.alarms.filter(({ at }) => at > elapsed);
    if (count % TICKS_PER_REPORT === 0 && !this.download) this.report();
    this.cancelTick = this.clock.after(TICK_MS, () => this.tick(count + 1));
  }

  private report(): void {
    const total = Math.round(this.total);
    const done = Math.min(total, Math.floor(this.elapsed));
    // A failure to report is ignored here, because saving the next trial will raise it again.
    this.run.progress({ stage: "tuning", done, total, detail: this.activity }).catch(() => {});
  }
}
