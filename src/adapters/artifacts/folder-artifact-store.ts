import { randomUUID } from "node:crypto";
import { mkdir, open, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { TunesmithError } from "../../domain/errors.ts";
import { checkArtifactKey } from "../../domain/operations/storage/artifact-key.ts";
import type { ArtifactEntry, ArtifactStore } from "../../ports/artifact-store.ts";

/** Matches the temporary file of a write that is in progress, or that a crash interrupted. */
const PARTIAL = /\.[\da-f-]+\.partial$/;

export class FolderArtifactStore implements ArtifactStore {
  constructor(private readonly root: string) {}

  async write(key: string, content: Uint8Array | string): Promise<void> {
    const path = this.pathOf(key);
    // The name is random because other machines may write to this folder too, and containers share process ids.
    const partial = `${path}.${randomUUID()}.partial`;
    await mkdir(dirname(path), { recursive: true });
    try {
      await writeFile(partial, content, { flush: true });
      await rename(partial, path);
    } finally {
      await rm(partial, { force: true });
    }
    await syncFolder(dirname(path));
  }

  async read(key: string): Promise<Uint8Array> {
    const content = await unlessMissing(readFile(this.pathOf(key)));
    if (!content) throw new TunesmithError("not_found", `There is no artifact ${key}.`);
    return content;
  }

  async *list(folder: string): AsyncIterable<ArtifactEntry> {
    const path = folder === "" ? this.root : this.pathOf(folder);
    for (const name of (await unlessMissing(readdir(path))) ?? []) {
      const key = posix.join(folder, name);
      const entry = await unlessMissing(stat(join(path, name)));
      if (entry?.isDirectory()) yield* this.list(key);
      else if (entry && !PARTIAL.test(name)) yield { key, bytes: entry.size };
    }
  }

  async remove(key: string): Promise<void> {
    await rm(this.pathOf(key), { force: true });
  }

  async removeFolder(folder: string): Promise<void> {
    const path = this.pathOf(folder);
    if ((await unlessMissing(stat(path)))?.isDirectory()) await rm(path, { recursive: true, force: true });
  }

  private pathOf(key: string): string {
    checkArtifactKey(key);
    return join(this.root, key);
  }
}

/** Gives undefined if the path does not exist, or is a folder where a file is expected, or the reverse. */
async function unlessMissing<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "EISDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}

/** A rename survives a power cut only once its folder is flushed. Windows cannot open a folder to do that. */
async function syncFolder(path: string): Promise<void> {
  if (process.platform === "win32") return;
  const folder = await open(path, "r");
  await folder.sync().finally(() => folder.close());
}
