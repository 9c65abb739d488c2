import type { Dataset, DatasetRow } from "../domain/data/datasets/dataset.ts";
import type { Page, PageRequest } from "../domain/page.ts";
import type { AttemptId } from "./run-store.ts";

export interface StoredRow extends DatasetRow {
  /** Where the row began in the uploaded file, for error messages. */
  readonly line: number;
}

/** A version on its way in. Nobody sees it before `publish`, even after a crash. */
export interface DatasetDraft {
  append(rows: readonly StoredRow[]): Promise<void>;
  /**
   * Makes this the name's newest version. If the name has that version already, that keeps its rows and its origin.
   * Rejects with `conflict` if it is done `by` an attempt that is over, or if what its origin names has been deleted.
   */
  publish(dataset: Omit<Dataset, "created_at">, by?: AttemptId): Promise<Dataset>;
  discard(): Promise<void>;
}

export type DatasetVersion = Pick<Dataset, "name" | "version">;

export interface DatasetStore {
  draft(): Promise<DatasetDraft>;
  /**
   * Frees the drafts whose process has been silent this long: by default, long enough to be dead. Call it before this
   * process makes any. If a draft's process does live, its `append` and `publish` reject with `storage_unavailable`.
   */
  discardDrafts(silentMs?: number): Promise<void>;
  /** The newest version, unless one is given. */
  find(ref: { name: string; version?: string }): Promise<Dataset | undefined>;
  /** Every version, newest first. */
  list(page: PageRequest): Promise<Page<Dataset>>;
  rows(dataset: DatasetVersion, page: PageRequest): Promise<Page<StoredRow>>;
  /** In the order asked for. */
  rowsById(dataset: DatasetVersion, ids: readonly number[]): Promise<StoredRow[]>;
}
