import type { Dataset } from "../domain/data/datasets/dataset.ts";
import type { PinnedModels } from "../domain/models/pinned-model.ts";
import type { Run } from "../domain/runs/run.ts";
import type { DatasetStore } from "./dataset-store.ts";
import type { LeaderboardStore } from "./leaderboard-store.ts";
import type { RunStore } from "./run-store.ts";

/** The stores as one deletion sees them, inside its transaction. */
export interface LockedStores {
  readonly runs: Pick<RunStore, "find" | "list" | "checkpoints" | "removeCheckpoint">;
  readonly datasets: Pick<DatasetStore, "list">;
  readonly boards: Pick<LeaderboardStore, "list">;
  /** The runs whose spec or models contain one of these texts, newest first. It may return other runs too. */
  runsMentioning(texts: readonly string[]): AsyncIterable<{ run: Run; models: PinnedModels }>;
  /** Deletes a finished run. For any other run it changes nothing and returns false. */
  removeRun(id: string): Promise<boolean>;
  removeDataset(dataset: Dataset): Promise<void>;
}

/** Deletes runs and datasets safely while other processes are adding to the stores. */
export interface DeletionStore {
  /**
   * Runs `work` in one transaction. Meanwhile no process can store anything that has dependencies, so whatever `work`
   * finds unused stays unused. `work` must use only the stores that it is given.
   */
  exclusively<T>(work: (stores: LockedStores) => Promise<T>): Promise<T>;
  /**
   * Frees the space of everything deleted, in small steps, including deletions that a crash interrupted. `removeFiles`
   * is called for each deleted run, on every sweep until it succeeds.
   */
  sweep(removeFiles: (run: string) => Promise<void>): Promise<void>;
}
