import { existsSync } from "node:fs";
import { appendFile, mkdir, readFile, truncate } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Run, StepMetrics } from "../../domain/runs/run.ts";
import type { TrackedRun, Tracker } from "../../ports/tracker.ts";

/** Writes `runs/ID/metrics.jsonl` in tinker-cookbook's format, a line at a time so that `tail -f` follows it. */
export class JsonlTracker implements Tracker {
  constructor(private readonly root: string) {}

  async open({ id }: Run, step: number): Promise<TrackedRun> {
    const path = join(this.root, "runs", id, "metrics.jsonl");
    await mkdir(dirname(path), { recursive: true });
    return {
      nextStep: existsSync(path) ? await cutAt(path, step) : 0,
      log: (steps) => appendFile(path, steps.map((metrics) => `${JSON.stringify(metrics)}\n`).join("")),
    };
  }
}

/** Removes `step` and all later steps from the file, and returns the step after the last one that is kept. */
async function cutAt(path: string, step: number): Promise<number> {
  const stepOf = (line: string): number => (JSON.parse(line) as StepMetrics).step;
  // The text after the last newline is either empty or a line that a crash left incomplete.
  const lines = (await readFile(path, "utf8")).split("\n").slice(0, -1);
  const kept = lines.filter((line) => stepOf(line) < step);
  const bytes = kept.reduce((sum, line) => sum + Buffer.byteLength(line) + 1, 0);
  await truncate(path, bytes);
  const last = kept.at(-1);
  return last === undefined ? 0 : stepOf(last) + 1;
}
