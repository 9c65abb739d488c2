import type { Dataset, DatasetRow } from "../domain/data/datasets/dataset.ts";
import type { Page, PageRequest } from "../domain/page.ts";
import type { AttemptId } from "./run-store.ts";

export interface StoredRow extends DatasetRow {
  /** Where the row began in the uploaded file, for error messages. */
  readonly line: number;
}

/** A dataset version that is still being written. It is invisible until `publish`, even after a crash. */
export interface DatasetDraft {
  append(rows: readonly StoredRow[]): Promise<void>;
  /**
   * Makes the draft the dataset's newest version. If that version already exists, it keeps its rows and origin. Rejects
   * with `conflict` if the attempt `by` has ended, or if a run or dataset that the origin names has been deleted.
   */
  publish(dataset: Omit<Dataset, "created_at">, by?: AttemptId): Promise<Dataset>;
  discard(): Promise<void>;
}

export type DatasetVersion = Pick<Dataset, "name" | "version">;

export interface DatasetStore {
  draft(): Promise<DatasetDraft>;
  /**
   * Deletes drafts with no heartbeat for `silentMs`, by default long enough to presume their process dead. Call it
   * before this process makes a draft. If the owner is alive, `append` and `publish` reject with `storage_unavailable`.
   */
  discardDrafts(silentMs?: number): Promise<void>;
  /** Finds the given version of a dataset, or its newest version if none is given. */
  find(ref: { name: string; version?: string }): Promise<Dataset | undefined>;
  /** Lists every version of every dataset, newest first. */
  list(page: PageRequest): Promise<Page<Dataset>>;
  rows(dataset: DatasetVersion, page: PageRequest): Promise<Page<StoredRow>>;
  /** Returns the rows in the order of `ids`. */
  rowsById(dataset: DatasetVersion, ids: readonly number[]): Promise<StoredRow[]>;
}
