import { createHash, hash, randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { open, rename, rm, stat } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { extract, pack } from "tar-stream";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { badBackup } from "../../domain/operations/backup-manifest.ts";
import { checkArtifactKey } from "../../domain/operations/storage/artifact-key.ts";
import { asDiskFull } from "../../domain/operations/storage/disk-full.ts";
import type { AddArchiveEntry, BackupArchive, VerifiedArchive } from "../../ports/backup.ts";

/** The archive's last entry, so a truncated file lacks it. Its format is the one that `sha256sum -c` reads. */
const CHECKSUMS = "SHA256SUMS";
const HEADER_BYTES = 512;
const READ_BYTES = 2 ** 20;

interface EntryLocation {
  readonly start: number;
  readonly size: number;
  readonly sum: string;
}

/** A backup stored as a plain tar file. It is not compressed, because most of it is weights, which do not compress. */
export class TarArchive implements BackupArchive {
  constructor(private readonly path: string) {}

  async write<T>(fill: (add: AddArchiveEntry) => Promise<T>): Promise<{ result: T; size: number }> {
    const partial = `${this.path}.${randomUUID()}.partial`;
    // A backup holds every user's data, so only its owner may read it.
    const file = await open(partial, "wx", 0o600).catch(this.cannot("write"));
    const tar = pack();
    const written = pipeline(tar, file.createWriteStream({ flush: true })).catch(this.cannot("write"));
    written.catch(() => {});
    const put: AddArchiveEntry = (name, content) =>
      new Promise((resolve, reject) => {
        // Prefer the pipeline's error, which has the real cause, such as a full disk. The entry's only says it was cut
        // off.
        const fail = (error: unknown): void => void written.then(() => reject(error), reject);
        if (tar.destroyed) return fail(new Error("The archive is closed."));
        tar.entry({ name, mode: 0o600 }, content, (error) => (error ? fail(error) : resolve())).on("error", fail);
      });
    try {
      let sums = "";
      const result = await fill((name, content) => {
        sums += sumLine(name, hash("sha256", content));
        return put(name, content);
      });
      await put(CHECKSUMS, Buffer.from(sums));
      tar.finalize();
      await written;
      await rename(partial, this.path).catch(this.cannot("write"));
      return { result, size: (await stat(this.path)).size };
    } finally {
      tar.destroy();
      await written.catch(() => {});
      await rm(partial, { force: true });
    }
  }

  async verify(onProgress: (bytes: number, total: number) => void): Promise<VerifiedArchive> {
    const file = await stat(this.path).catch(this.cannot("read"));
    if (!file.isFile()) this.cannot("read")("it is not a file");
    const places = new Map<string, EntryLocation>();
    for await (const [name, place] of this.scan()) {
      if (places.has(name)) throw badBackup(`it has ${name} twice`);
      places.set(name, place);
      onProgress(place.start + place.size, file.size);
    }
    const read = (name: string): Promise<Buffer> => this.read(name, places.get(name));
    const listed = (await read(CHECKSUMS)).toString().split(/(?<=\n)/);
    places.delete(CHECKSUMS);
    for (const [i, [name, { sum }]] of [...places].entries()) {
      if (listed[i] !== sumLine(name, sum)) throw badBackup(`${name} does not match its checksum`);
    }
    if (listed.length > places.size) throw badBackup("some of its entries are missing");
    return { read, entries: new Map(Array.from(places, ([name, { size }]) => [name, size])) };
  }

  private async *scan(): AsyncGenerator<[string, EntryLocation]> {
    const tar = extract();
    // Ignored here, because the same error reaches the loop below through the tar stream.
    pipeline(createReadStream(this.path, { highWaterMark: READ_BYTES }), tar).catch(() => {});
    try {
      for await (const entry of tar) {
        const { name, type, size = 0 } = entry.header;
        if (type !== "file") throw new Error(`${name} is a ${type}`);
        checkArtifactKey(name);
        const digest = createHash("sha256");
        for await (const chunk of entry) digest.update(chunk as Uint8Array);
        yield [name, { start: entry.offset + HEADER_BYTES, size, sum: digest.digest("hex") }];
      }
    } catch (cause) {
      if (cause instanceof Error && "syscall" in cause) this.cannot("read")(cause);
      throw badBackup(`it is cut short, damaged or something else (${messageOf(cause).replace(/\.$/, "")})`, cause);
    }
  }

  private async read(name: string, place: EntryLocation | undefined): Promise<Buffer> {
    if (!place) throw badBackup(`it has no ${name}`);
    const content = Buffer.allocUnsafe(place.size);
    const file = await open(this.path).catch(this.cannot("read"));
    await file.read(content, 0, place.size, place.start).finally(() => file.close());
    if (hash("sha256", content) === place.sum) return content;
    throw badBackup(`${name} changed while it was being read`);
  }

  private cannot(verb: "read" | "write"): (cause: unknown) => never {
    return (cause) => {
      const code = asDiskFull(cause) ? "disk_full" : "invalid_request";
      throw new TunesmithError(code, `Cannot ${verb} ${this.path}: ${messageOf(cause)}.`, { cause });
    };
  }
}

function sumLine(name: string, sum: string): string {
  return `${sum}  ${name}\n`;
}
