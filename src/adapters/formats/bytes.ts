import { randomUUID } from "node:crypto";
import { type FileHandle, open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline, Readable } from "node:stream";
import { constants, createGunzip, type ZlibOptions } from "node:zlib";
import { TunesmithError } from "../../domain/errors.ts";

export type ByteStream = AsyncIterable<Uint8Array>;

const HEAD_BYTES = 65_536;
/** Gzip expands at most a thousandfold, so this many bytes can hold eight times the default upload limit. */
const PREFLIGHT_BYTES = 8 * 2 ** 20;

/** Returns the start of a stream, and the whole stream again from its first byte. The caller must close the source. */
export async function peek(
  source: AsyncIterator<Uint8Array>,
  length = HEAD_BYTES,
): Promise<{ head: Buffer; bytes: AsyncGenerator<Uint8Array> }> {
  const chunks: Uint8Array[] = [];
  for (let size = 0; size < length; ) {
    const next = await source.next();
    if (next.done) break;
    chunks.push(next.value);
    size += next.value.length;
  }
  const start = Buffer.concat(chunks);
  async function* bytes(): AsyncGenerator<Uint8Array> {
    yield start;
    for (let next = await source.next(); !next.done; next = await source.next()) yield next.value;
  }
  // Cut the head to a fixed length, so that format detection does not depend on how the bytes were chunked.
  return { head: start.subarray(0, length), bytes: bytes() };
}

export function isGzip(head: Buffer): boolean {
  return head[0] === 0x1f && head[1] === 0x8b;
}

/** Decompresses the start once as a test, so that a small gzip bomb is refused before a gigabyte of rows is stored. */
export async function* gunzip(source: AsyncIterator<Uint8Array>, maxBytes: number): AsyncGenerator<Uint8Array> {
  const { head, bytes } = await peek(source, PREFLIGHT_BYTES);
  for await (const _ of expand([head], maxBytes, { finishFlush: constants.Z_SYNC_FLUSH, chunkSize: 2 ** 20 }));
  yield* expand(bytes, maxBytes);
}

async function* expand(
  bytes: ByteStream | Buffer[],
  maxBytes: number,
  options?: ZlibOptions,
): AsyncGenerator<Uint8Array> {
  const inflater = createGunzip({ chunkSize: HEAD_BYTES, ...options });
  let size = 0;
  try {
    // A failure of either stream reaches this loop, so the callback has nothing to do.
    for await (const chunk of pipeline(Readable.from(bytes), inflater, () => {})) {
      size += chunk.length;
      if (size > maxBytes) throw fileTooLarge(maxBytes);
      yield chunk;
    }
  } catch (cause) {
    if (!String((cause as NodeJS.ErrnoException).code).startsWith("Z_")) throw cause;
    throw new TunesmithError("invalid_data", "The gzip file is damaged or cut short. Compress it again.", { cause });
  }
}

export function fileTooLarge(maxBytes: number): TunesmithError {
  const message = `Once expanded, the file is over limits.upload_bytes (${maxBytes}). Split it, or raise that.`;
  return new TunesmithError("too_large", message);
}

/** Copies a stream to a temporary file for `read`, which a format needs if its index is at the end of the file. */
export async function* withTemporaryFile<T>(
  bytes: ByteStream,
  read: (file: FileHandle) => AsyncIterable<T>,
): AsyncGenerator<T> {
  const path = join(tmpdir(), `tunesmith-${randomUUID()}`);
  const file = await open(path, "wx+", 0o600);
  try {
    // The open handle keeps the deleted file readable, and even a killed process then leaves nothing behind.
    await rm(path);
    for await (const chunk of bytes) await file.appendFile(chunk);
    yield* read(file);
  } finally {
    await file.close();
  }
}
