import type { HubSplit } from "../domain/data/datasets/import-export.ts";

export interface ResolvedSplit extends Required<HubSplit> {
  /** The commit that the files are read from. */
  readonly revision: string;
  /** Whether the files hold only the first rows of a larger split. */
  readonly partial: boolean;
  /** The split's Parquet files, in row order. Nothing is downloaded until `open` is called. */
  readonly files: readonly { readonly size: number; open(): AsyncIterable<Uint8Array> }[];
}

export interface DatasetSource {
  /** Fails with `unknown_dataset`, listing any choices, or with `hub_unreachable`. The signal also aborts downloads. */
  find(ref: HubSplit, signal: AbortSignal): Promise<ResolvedSplit>;
}
