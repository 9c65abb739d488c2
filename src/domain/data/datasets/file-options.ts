/** What the user can say about a file that its content does not show. */
export interface FileOptions {
  /** Detected from the content when absent. */
  readonly format?: string;
  /** Of text that has no byte-order mark, by a name in the WHATWG Encoding Standard. UTF-8 when absent. */
  readonly encoding?: string;
  /** Whether a table's first row names its columns. When absent it must, and one that looks like data is refused. */
  readonly header?: boolean;
  /** The name of a workbook's sheet, or its position from 1. The first when absent. */
  readonly sheet?: string;
}
