import type { FileReadOptions } from "../domain/data/datasets/import-export.ts";
import type { SourceRow } from "../domain/data/datasets/row.ts";

export interface ReadLimits {
  /** The largest size to which a compressed file may expand. */
  readonly maxFileBytes: number;
  readonly maxRowBytes: number;
  /** How deep lists and objects may nest. The row itself is level 1. */
  readonly maxDepth: number;
}

/** Reading fails with `invalid_request` if the format, encoding or sheet is unknown. */
export interface ReadOptions extends FileReadOptions {
  /** Called when something was read in a way that the user may not expect, once for each distinct message. */
  readonly onWarning: (message: string) => void;
}

export interface DatasetReader {
  /**
   * Streams a file's rows, at least one. Fails with `invalid_data` for an empty or malformed file and `too_large` past
   * a limit, naming the line. A failure can follow some rows, so publish nothing until the stream has ended.
   */
  read(bytes: AsyncIterable<Uint8Array>, options: ReadOptions): AsyncIterable<SourceRow>;
}
