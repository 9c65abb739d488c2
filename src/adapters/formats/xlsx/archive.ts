import type { FileHandle } from "node:fs/promises";
import { Readable } from "node:stream";
import { crc32 } from "node:zlib";
import { SaxesParser } from "saxes";
import yauzl, { type Entry, type ZipFile } from "yauzl";
import { encodingOf, StrictTextDecoder } from "../../../domain/text/decode.ts";

const CHUNK_BYTES = 65_536;
/** Limits on what the XML parser holds in memory. Excel allows 32,767 characters a cell, and nests about ten deep. */
const MAX_NODE_CHARS = 2 ** 22;
const MAX_DEPTH = 64;

/** An XML element. Its name has no namespace prefix, because each program chooses a different one. */
export interface XmlElement {
  readonly name: string;
  readonly attributes: Readonly<Record<string, string>>;
  readonly parent?: XmlElement;
  /** The text directly inside the element, which is complete once the element has closed. */
  text: string;
}

/** An Office document, which is a zip archive of XML files called parts. */
export class OfficeArchive {
  private constructor(
    private readonly zip: ZipFile,
    private readonly entries: ReadonlyMap<string, Entry>,
  ) {}

  static async open(file: FileHandle): Promise<OfficeArchive> {
    const { size } = await file.stat();
    const zip = await yauzl.fromRandomAccessReaderPromise(new FileRangeReader(file), size, { autoClose: false });
    const entries = new Map<string, Entry>();
    for await (const entry of zip.eachEntry()) {
      if (/\.(xml|rels)$/i.test(entry.fileName)) entries.set(entry.fileName.toLowerCase(), entry);
    }
    return new OfficeArchive(zip, entries);
  }

  /** A part's declared size after decompression, or undefined if it is missing. Reading fails if it is larger. */
  sizeOf(part: string): number | undefined {
    return this.entries.get(part.toLowerCase())?.uncompressedSize;
  }

  /** Streams a part's elements as they close, so children come before their parent. They come in batches, for speed. */
  async *elements(part: string): AsyncGenerator<XmlElement[]> {
    const entry = this.entries.get(part.toLowerCase());
    if (!entry) throw new Error(`${part} is missing`);
    const parser = new SaxesParser();
    const open: XmlElement[] = [];
    const closed: XmlElement[] = [];
    let lastTagAt = 0;
    const addText = (text: string): void => {
      const element = open.at(-1);
      if (element && (element.text !== "" || element.name === "t" || text.trim() !== "")) element.text += text;
    };
    parser.on("text", addText);
    parser.on("cdata", addText);
    parser.on("opentag", ({ name, attributes }) => {
      lastTagAt = parser.position;
      const element = { name: name.slice(name.indexOf(":") + 1), attributes, parent: open.at(-1), text: "" };
      if (open.push(element) > MAX_DEPTH) throw new Error(`${part} nests too deep`);
    });
    parser.on("closetag", () => closed.push(...open.splice(-1)));

    let decoder: StrictTextDecoder | undefined;
    let checksum = 0;
    for await (const chunk of await this.zip.openReadStreamPromise(entry)) {
      decoder ??= new StrictTextDecoder(encodingOf(chunk));
      checksum = crc32(chunk, checksum);
      parser.write(decoder.decode(chunk));
      if (parser.position - lastTagAt > MAX_NODE_CHARS) throw new Error(`a value in ${part} is too long`);
      yield closed.splice(0);
    }
    if (checksum !== entry.crc32) throw new Error(`${part} is damaged`);
    parser.close();
  }
}

/** Lets the zip library read ranges of an open file. It does not close the file handle. */
class FileRangeReader extends yauzl.RandomAccessReader {
  constructor(private readonly file: FileHandle) {
    super();
  }

  override _readStreamForRange(start: number, end: number): Readable {
    return Readable.from(this.chunks(start, end), { objectMode: false });
  }

  private async *chunks(start: number, end: number): AsyncGenerator<Buffer> {
    for (let position = start; position < end; position += CHUNK_BYTES) {
      const chunk = Buffer.alloc(Math.min(CHUNK_BYTES, end - position));
      const { bytesRead } = await this.file.read(chunk, 0, chunk.length, position);
      if (bytesRead < chunk.length) throw new Error("the archive ends early");
      yield chunk;
    }
  }
}
