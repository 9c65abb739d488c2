import type { Dataset } from "../domain/data/datasets/dataset.ts";
import type { PinnedModels } from "../domain/models/pinned-model.ts";
import type { Run } from "../domain/runs/run.ts";
import type { DatasetStore } from "./dataset-store.ts";
import type { LeaderboardStore } from "./leaderboard-store.ts";
import type { RunStore } from "./run-store.ts";

/** What is stored, as one deletion sees it. */
export interface Holdings {
  readonly runs: Pick<RunStore, "find" | "checkpoints" | "removeCheckpoint">;
  readonly datasets: Pick<DatasetStore, "list">;
  readonly boards: Pick<LeaderboardStore, "list">;
  /** At least those whose spec or models hold one of these texts, newest first. */
  runsMentioning(texts: readonly string[]): AsyncIterable<{ run: Run; models: PinnedModels }>;
  /** False, with nothing changed, unless it has finished. */
  removeRun(id: string): Promise<boolean>;
  removeDataset(dataset: Dataset): Promise<void>;
}

/** Deletes from the stores, which it can do safely while other processes add to them. */
export interface Custodian {
  /**
   * All or nothing. Until it is over, no process can store anything that has `needs`, so what `work` finds unused
   * stays unused. It must reach the stores only through `holdings`.
   */
  exclusively<T>(work: (holdings: Holdings) => Promise<T>): Promise<T>;
  /**
   * Frees the space of all that has been removed, a little at a time, and also of removals that a crash cut short.
   * `removeFiles` is called for each run until it has once succeeded.
   */
  sweep(removeFiles: (run: string) => Promise<void>): Promise<void>;
}
