import { TextDecoder } from "@exodus/bytes/encoding.js";
import type { FileReadOptions } from "../../domain/data/datasets/import-export.ts";
import type { SourceRow } from "../../domain/data/datasets/row.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { encodingOf, knownEncoding } from "../../domain/text/decode.ts";
import type { DatasetReader, ReadLimits, ReadOptions } from "../../ports/dataset-reader.ts";
import { gunzip, isGzip, peek } from "./bytes.ts";
import { csv, tsv } from "./csv.ts";
import type { FileFormat } from "./format.ts";
import { json, jsonl } from "./json.ts";
import { parquet } from "./parquet/parquet.ts";
import { text } from "./text.ts";
import { xlsx } from "./xlsx/xlsx.ts";

/** The formats in the order in which detection tries them. Any text could be CSV, so CSV comes last. */
const FORMATS: ReadonlyMap<string, FileFormat> = new Map(
  Object.entries({ parquet, xlsx, json, jsonl, text, markdown: text, tsv, csv }),
);

/** Unsupported kinds of file that users often upload, recognised by their first bytes in hex. */
const UNREADABLE: readonly (readonly [RegExp, string])[] = [
  [/^d0cf11e0/, 'an old Office document such as .xls, or has a password. Save it as .xlsx or "CSV UTF-8", with none'],
  [/^606060/, "in a Markdown code fence. Remove the ``` lines around the data"],
  [/^255044462d/, "a PDF. Save its text as plain text or Markdown"],
  [/^(28b52ffd|fd377a58|425a683.3141|1f8b)/, "compressed, but not with gzip alone. Unpack it first"],
];

export class FormatReader implements DatasetReader {
  constructor(private readonly limits: ReadLimits) {}

  async *read(bytes: AsyncIterable<Uint8Array>, { onWarning, ...given }: ReadOptions): AsyncGenerator<SourceRow> {
    const warned = new Set<string>();
    const warn = (message: string): void => {
      if (!warned.has(message)) onWarning(message);
      warned.add(message);
    };

    const source = bytes[Symbol.asyncIterator]();
    let expanded: AsyncGenerator<Uint8Array> | undefined;
    try {
      let file = await peek(source);
      if (isGzip(file.head)) {
        expanded = gunzip(file.bytes, this.limits.maxFileBytes);
        file = await peek(expanded);
      }
      if (given.format === undefined) refuseUnreadable(file.head);
      const encoding = encodingOf(file.head, knownEncoding(given.encoding));
      // This lenient decoding is only for detecting the format. The format's reader decodes the file again, strictly.
      const head = new TextDecoder(encoding).decode(file.head);
      const options = { ...this.limits, header: given.header, sheet: given.sheet, encoding, head, warn };
      let empty = true;
      for await (const row of chooseFormat(given, head).read(file.bytes, options)) {
        empty = false;
        yield row;
      }
      if (empty) {
        const expected = "JSONL has one object a line; a table has a header and then the rows, unless header=false";
        throw new TunesmithError("invalid_data", `The file has no rows: it is empty, or only a header. ${expected}.`);
      }
    } finally {
      await expanded?.return(undefined);
      await source.return?.();
    }
  }
}

function refuseUnreadable(head: Buffer): void {
  const [, kind] = UNREADABLE.find(([magic]) => magic.test(head.toString("hex", 0, 8))) ?? [];
  if (kind) throw new TunesmithError("invalid_data", `The file is ${kind}.`);
}

function chooseFormat({ format: name, header, sheet }: FileReadOptions, head: string): FileFormat {
  // Setting `header` implies a table, so the file is not read as a document even if it is one column of sentences.
  const candidates = [...FORMATS.values()].filter((each) => each !== text || header === undefined);
  const format =
    name === undefined ? candidates.find((each) => each.recognises(head)) : FORMATS.get(name.toLowerCase());
  if (format === undefined) {
    throw new TunesmithError(
      "invalid_request",
      `Unknown format "${name}". Use one of: ${[...FORMATS.keys()].join(", ")}.`,
    );
  }
  if (sheet === undefined || format === xlsx) return format;
  throw new TunesmithError("invalid_request", "The file is no .xlsx workbook, so it has no sheets. Leave out `sheet`.");
}
