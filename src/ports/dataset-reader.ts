import type { FileOptions } from "../domain/data/datasets/import-export.ts";
import type { SourceRow } from "../domain/data/datasets/row.ts";

export interface ReadLimits {
  /** What a compressed file may expand to. */
  readonly maxFileBytes: number;
  readonly maxRowBytes: number;
  /** How deep lists and objects may nest. The row itself is level 1. */
  readonly maxDepth: number;
}

/** An unknown format, encoding or sheet is `invalid_request`. */
export interface ReadOptions extends FileOptions {
  /** Told of anything that was read in a way the user may not expect, once for each kind. */
  readonly onWarning: (message: string) => void;
}

export interface DatasetReader {
  /**
   * Yields at least one row, and never holds the whole file. Fails with `invalid_data` for an empty or malformed
   * file and `too_large` past a limit, naming the line. Rows may come before a failure, so keep none until the end.
   */
  read(bytes: AsyncIterable<Uint8Array>, options: ReadOptions): AsyncIterable<SourceRow>;
}
