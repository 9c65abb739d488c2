import { listAll } from "../../domain/page.ts";
import type { Checkpoint } from "../../domain/runs/checkpoint.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { RunStore } from "../../ports/run-store.ts";
import type { Tracker } from "../../ports/tracker.ts";

export interface RunFilePorts {
  readonly store: RunStore;
  readonly artifacts: ArtifactStore;
  /** The tracker that appends to `metrics.jsonl`. There is none for a bucket, or when processes share the file. */
  readonly tracker: Tracker | undefined;
}

/**
 * Writes `checkpoints.jsonl` from the database, and `metrics.jsonl` up to the last checkpoint unless a tracker appends
 * to it. A worker that was presumed dead may overwrite a file with an old copy, so each writer reads the database again
 * afterwards, and repeats until what it wrote is current.
 */
export async function exportRunFiles(id: string, { store, artifacts, tracker }: RunFilePorts): Promise<Checkpoint[]> {
  const write = (file: string, items: readonly object[]): Promise<void> =>
    artifacts.write(`runs/${id}/${file}`, items.map((item) => `${JSON.stringify(item)}\n`).join(""));
  for (let written: Checkpoint[] | undefined; ; ) {
    const checkpoints = await listAll((page) => store.checkpoints(id, page));
    if (JSON.stringify(checkpoints) === JSON.stringify(written)) return checkpoints;
    await write("checkpoints.jsonl", checkpoints);
    if (!tracker) {
      const saved = checkpoints.at(-1)?.step ?? 0;
      const metrics = await listAll((page) => store.metrics(id, page));
      await write(
        "metrics.jsonl",
        metrics.filter(({ step }) => step < saved),
      );
    }
    written = checkpoints;
  }
}
