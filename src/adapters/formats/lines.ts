import { lineError } from "../../domain/data/datasets/row.ts";
import type { TunesmithError } from "../../domain/errors.ts";
import { StrictTextDecoder, TextDecodeError } from "../../domain/text/decode.ts";
import type { ByteStream } from "./bytes.ts";
import type { FormatOptions } from "./format.ts";

export interface TextLine {
  readonly line: number;
  readonly text: string;
}

/** Text is decoded in pieces of this size, because locating a decoding error takes longer in a larger piece. */
const PIECE_BYTES = 65_536;

const ENCODING_REMEDIES =
  'Save it as UTF-8 (in Excel, as "CSV UTF-8"), or upload it with encoding=NAME (--encoding NAME): windows-1252 for ' +
  "Western Europe and the Americas, windows-1250 for Central Europe, windows-1251, shift_jis, gbk, utf-16le and so on.";

/** Streams the file's text in pieces, with every line ending converted to LF. */
export async function* readText(bytes: ByteStream, { encoding }: FormatOptions): AsyncGenerator<string> {
  const decoder = new StrictTextDecoder(encoding);
  try {
    for await (const chunk of bytes) {
      for (let at = 0; at < chunk.length; at += PIECE_BYTES) yield decoder.decode(chunk.subarray(at, at + PIECE_BYTES));
    }
    yield decoder.decode();
  } catch (error) {
    throw error instanceof TextDecodeError ? lineError(error.line, `${error.message} ${ENCODING_REMEDIES}`) : error;
  }
}

/** Streams the file's lines, without their line endings. */
export async function* readLines(bytes: ByteStream, options: FormatOptions): AsyncGenerator<TextLine> {
  let [line, held, size] = [1, "", 0];

  function release(): TextLine {
    // Joining files with `cat` leaves byte-order marks on later lines too.
    const text = held.replace(/^\uFEFF/, "");
    [held, size] = ["", 0];
    return { line: line++, text };
  }

  for await (const text of readText(bytes, options)) {
    for (const [i, piece] of text.split("\n").entries()) {
      if (i > 0) yield release();
      held += piece;
      size += Buffer.byteLength(piece);
      if (size > options.maxRowBytes) throw rowTooLarge(line, options.maxRowBytes);
    }
  }
  if (size > 0) yield release();
}

export function rowTooLarge(line: number, maxBytes: number): TunesmithError {
  const message = `the row is over the limit of ${maxBytes} bytes. Split it, or raise the limit in the config.`;
  return lineError(line, message, "too_large");
}
