import cliProgress, { type Options, type Params } from "cli-progress";
import type { BackupProgress } from "../../app/operations/backup/archive-format.ts";
import type { Progress } from "../../domain/runs/run.ts";
import { printable, type Terminal } from "./output.ts";

// Node cannot find all the named exports of this CommonJS package.
const { Format, SingleBar } = cliProgress;

/** A run's progress, or that of work which the CLI does itself. */
export type Activity = Omit<Progress, "stage"> & {
  readonly stage: Progress["stage"] | BackupProgress["stage"] | "uploading" | "embedding";
};

export interface ProgressView {
  show(activity: Activity): void;
  /** Frees the line for other output. A later `show` carries on below it. */
  stop(): void;
}

export function progressView({ stderr }: Terminal): ProgressView {
  return stderr.isTTY ? bars(stderr) : plainLines(stderr);
}

function bars(stream: Terminal["stderr"]): ProgressView {
  // With `linewrap` off, the library changes a terminal mode that a killed process would leave changed.
  const bar = new SingleBar({
    stream,
    format: barLine,
    linewrap: true,
    etaBuffer: 50,
    clearOnComplete: true,
    barsize: 24,
  });
  let shown: string | undefined;
  const stop = (): void => {
    bar.stop();
    shown = undefined;
  };
  return {
    stop,
    show(activity) {
      const { stage, done, total } = activity;
      const payload = { stage, status: status(activity) };
      if (shown === taskOf(activity)) return bar.update(done, payload);
      stop();
      shown = taskOf(activity);
      bar.start(total || 1, done, payload);
    },
  };
}

function barLine(
  options: Options,
  { progress, eta, maxWidth }: Params,
  { stage, status }: Record<string, string>,
): string {
  const bar = Format.BarFormat(progress, options);
  const left = progress > 0 && eta > 0 ? `, ${Format.TimeFormat(eta, options, 1)} left` : "";
  // A line that wraps cannot be redrawn.
  return `${stage} [${bar}] ${status}${left}`.slice(0, (maxWidth || 80) - 1);
}

/** For logs: a line when a task starts, and one for each tenth of it. */
function plainLines(stream: Terminal["stderr"]): ProgressView {
  let shown: string | undefined;
  return {
    stop() {},
    show(activity) {
      const mark = `${taskOf(activity)} ${Math.floor((10 * activity.done) / (activity.total || 1))}`;
      if (mark !== shown) stream.write(`${`${activity.stage} ${status(activity)}`.trimEnd()}\n`);
      shown = mark;
    },
  };
}

function taskOf({ stage, total }: Activity): string {
  return `${stage} ${total}`;
}

function status({ stage, done, total, detail = "" }: Activity): string {
  const inBytes = ["downloading", "uploading", "checking the file", "copying files"].includes(stage);
  const count = inBytes ? `${megabytes(done)}/${megabytes(total)} MB` : `${done}/${total}`;
  return printable(`${total > 0 ? count : ""} ${detail}`.trim());
}

function megabytes(bytes: number): string {
  return (bytes / 1e6).toFixed(1);
}
