import cliProgress, { type Options, type Params } from "cli-progress";
import type { BackupProgress } from "../../app/operations/backup/archive-format.ts";
import type { Progress } from "../../domain/runs/run.ts";
import { printable, type Terminal } from "./output.ts";

// Node cannot detect all the named exports of cli-progress, which is a CommonJS package.
const { Format, SingleBar } = cliProgress;

/** A run's progress, or that of work which the CLI does itself. */
export type ProgressUpdate = Omit<Progress, "stage"> & {
  readonly stage: Progress["stage"] | BackupProgress["stage"] | "uploading" | "adding documents" | "embedding";
};

export interface TerminalProgress {
  show(update: ProgressUpdate): void;
  /** Clears the progress bar so that other output can be printed. A later `show` starts a new bar. */
  stop(): void;
}

export function progressView({ stderr }: Terminal): TerminalProgress {
  return stderr.isTTY ? barView(stderr) : lineView(stderr);
}

function barView(stream: Terminal["stderr"]): TerminalProgress {
  // With `linewrap` off, cli-progress changes a terminal mode, which would stay changed if the process were killed.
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
    show(update) {
      const { stage, done, total } = update;
      const payload = { stage, status: statusText(update) };
      if (shown === taskOf(update)) return bar.update(done, payload);
      stop();
      shown = taskOf(update);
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
  // The text is cut to the terminal's width, because a line that wraps cannot be redrawn.
  return `${stage} [${bar}] ${status}${left}`.slice(0, (maxWidth || 80) - 1);
}

/** Shows progress when the output is not a terminal: one line when a task starts, and one for each tenth of it. */
function lineView(stream: Terminal["stderr"]): TerminalProgress {
  let shown: string | undefined;
  return {
    stop() {},
    show(update) {
      const mark = `${taskOf(update)} ${Math.floor((10 * update.done) / (update.total || 1))}`;
      if (mark !== shown) stream.write(`${`${update.stage} ${statusText(update)}`.trimEnd()}\n`);
      shown = mark;
    },
  };
}

function taskOf({ stage, total }: ProgressUpdate): string {
  return `${stage} ${total}`;
}

function statusText({ stage, done, total, detail = "" }: ProgressUpdate): string {
  const inBytes = ["downloading", "uploading", "checking the file", "copying files"].includes(stage);
  const count = inBytes
    ? `${megabytes(done)}/${megabytes(total)} MB`
    : `${done}/${total}${stage === "tuning" ? " s" : ""}`;
  return printable(`${total > 0 ? count : ""} ${detail}`.trim());
}

function megabytes(bytes: number): string {
  return (bytes / 1e6).toFixed(1);
}
