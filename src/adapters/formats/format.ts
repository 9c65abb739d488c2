import type { FileReadOptions } from "../../domain/data/datasets/import-export.ts";
import type { SourceRow } from "../../domain/data/datasets/row.ts";
import type { ReadLimits } from "../../ports/dataset-reader.ts";

export interface FormatOptions extends ReadLimits, Pick<FileReadOptions, "header" | "sheet"> {
  /** The text encoding, taken from the byte-order mark or the user's option, and otherwise UTF-8. */
  readonly encoding: string;
  /** The start of the file as text, without a byte-order mark. */
  readonly head: string;
  /** Reports a warning to the user. A repeated message is reported only once. */
  readonly warn: (message: string) => void;
}

export interface FileFormat {
  /** Whether a file that starts with this text is meant to be in this format, even if it is malformed. */
  recognises(head: string): boolean;
  read(bytes: AsyncIterable<Uint8Array>, options: FormatOptions): AsyncIterable<SourceRow>;
}
