import { getBOMEncoding, normalizeEncoding, TextDecoder } from "@exodus/bytes/encoding.js";
import { TunesmithError } from "../errors.ts";

const MORE_TO_COME = { stream: true };

/** A file is not valid text. The message gives the likely cause, and the caller adds how to fix it. */
export class TextDecodeError extends Error {
  constructor(
    readonly line: number,
    message: string,
  ) {
    super(message);
  }
}

/** Takes the encoding from a byte-order mark, or else from `named`. Code pages look alike, so none is guessed. */
export function encodingOf(start: Uint8Array, named = "utf-8"): string {
  return getBOMEncoding(start) ?? named;
}

/** Returns the standard name of an encoding that the user named. */
export function knownEncoding(name = "utf-8"): string {
  const encoding = normalizeEncoding(name);
  if (encoding !== null && encoding !== "replacement") return encoding;
  const examples = "utf-8, utf-16le, windows-1250 to windows-1258, macintosh, shift_jis, gbk, big5 or euc-kr";
  throw new TunesmithError("invalid_request", `Unknown encoding "${name}". Use a name such as ${examples}.`);
}

/** Decodes a file that people edit, such as a config or a prompt, and converts its line endings to LF. */
export function decodeText(bytes: Uint8Array): string {
  const decoder = new StrictTextDecoder(encodingOf(bytes));
  try {
    return decoder.decode(bytes) + decoder.decode();
  } catch (cause) {
    if (!(cause instanceof TextDecodeError)) throw cause;
    throw new Error(`Line ${cause.line}: ${cause.message} Save it as UTF-8.`, { cause });
  }
}

/**
 * Decodes one file piece by piece, into text whose lines end in LF. Node's own `TextDecoder` is not used, because
 * in Node 20 it reads some Windows code pages wrongly.
 */
export class StrictTextDecoder {
  private readonly decoder: InstanceType<typeof TextDecoder>;
  /** A second decoder that stays one piece behind, to find the position of an error, which decoders do not report. */
  private readonly laggingDecoder: InstanceType<typeof TextDecoder>;
  private line = 1;
  private afterCr = false;

  constructor(encoding: string) {
    this.decoder = new TextDecoder(encoding, { fatal: true });
    this.laggingDecoder = new TextDecoder(encoding, { fatal: true });
  }

  /** Decodes the next piece of the file. Pass no piece at the end of the file. Throws `TextDecodeError`. */
  decode(piece?: Uint8Array): string {
    let text: string;
    try {
      text = piece ? this.decoder.decode(piece, MORE_TO_COME) : this.decoder.decode();
    } catch {
      this.countLines(this.textBeforeFault(piece ?? new Uint8Array()));
      const { encoding } = this.decoder;
      const cause =
        encoding === "utf-8"
          ? "The file was probably saved in a Windows code page, as Excel and older editors do."
          : "The file is damaged, or has another encoding.";
      throw new TextDecodeError(this.line, `this is not ${encoding.toUpperCase()} text. ${cause}`);
    }
    if (piece) this.laggingDecoder.decode(piece, MORE_TO_COME);
    return this.countLines(text);
  }

  private textBeforeFault(piece: Uint8Array): string {
    let text = "";
    try {
      for (let at = 0; at < piece.length; at++)
        text += this.laggingDecoder.decode(piece.subarray(at, at + 1), MORE_TO_COME);
    } catch {
      // This catch is reached when decoding arrives at the invalid byte.
    }
    return text;
  }

  /** Counts lines and converts their endings to LF. Excel for Mac ends lines with a lone carriage return. */
  private countLines(decoded: string): string {
    const text = (this.afterCr ? decoded.replace(/^\n/, "") : decoded).replace(/\r\n?/g, "\n");
    if (decoded !== "") this.afterCr = decoded.endsWith("\r");
    const zero = text.indexOf("\0");
    const end = zero < 0 ? text.length : zero;
    for (let at = text.indexOf("\n"); at >= 0 && at < end; at = text.indexOf("\n", at + 1)) this.line++;
    if (zero < 0) return text;
    const cause = "The file is probably UTF-16 without a byte-order mark, or not text at all.";
    throw new TextDecodeError(this.line, `there are zero bytes in the text. ${cause}`);
  }
}
