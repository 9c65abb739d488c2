import { createHash, type Hash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { mkdir, open, readdir, rename, rm, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { hasCode, TunesmithError } from "../../domain/errors.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import type { DownloadOptions } from "../../ports/model-hub.ts";
import { type HubClient, HubRateLimitError, type RemoteFile, refusal } from "./hub-client.ts";
import type { RepoCache } from "./repo-cache.ts";

type ReadFromOffset = (offset: number) => Promise<{ start: number; chunks: AsyncIterable<Uint8Array> }>;

/** How many attempts may gain nothing. An attempt that gains bytes is always followed by another. */
const PATIENCE = 3;
const PROGRESS_EVERY_BYTES = 2 ** 20;

/** By destination. A process has one partial file for each, so its downloads of the same file take turns. */
const underWay = new Map<string, Promise<void>>();

/** `destination` appears only once its content is whole, verified and on disk. An interrupted download carries on. */
export async function download(
  file: RemoteFile,
  destination: string,
  read: ReadFromOffset,
  fetching: DownloadOptions,
): Promise<void> {
  for (let other = underWay.get(destination); other; other = underWay.get(destination)) {
    await unlessAborted(Promise.allSettled([other]), fetching.signal);
  }
  if (existsSync(destination)) return;
  const work = transfer(file, destination, read, fetching).finally(() => underWay.delete(destination));
  underWay.set(destination, work);
  await work;
}

async function transfer(
  file: RemoteFile,
  destination: string,
  read: ReadFromOffset,
  fetching: DownloadOptions,
): Promise<void> {
  const partial = await claimPartial(destination);
  let furthest = await sizeOf(partial);
  let fruitless = 0;
  for (;;) {
    try {
      await append(file, partial, read, fetching);
      break;
    } catch (error) {
      const size = await sizeOf(partial);
      if (size <= furthest) fruitless++;
      furthest = Math.max(furthest, size);
      if (!hasCode(error, "hub_unreachable") || error instanceof HubRateLimitError || fruitless === PATIENCE)
        throw error;
    }
  }

  if ((await hashOf(partial, file, fetching.signal)) !== file.hash) {
    await rm(partial);
    throw new TunesmithError(
      "hub_unreachable",
      `${file.path} arrived damaged and was discarded. Try again; if it recurs, check the proxy or HF_ENDPOINT.`,
    );
  }
  await rename(partial, destination);
}

async function append(
  file: RemoteFile,
  partial: string,
  read: ReadFromOffset,
  { signal, onDownload }: DownloadOptions,
): Promise<void> {
  const handle = await open(partial, "a");
  try {
    let bytes = (await handle.stat()).size;
    if (bytes < file.size) {
      const { start, chunks } = await read(bytes);
      if (start < bytes) await handle.truncate(start);
      bytes = start;
      let reported = Number.NEGATIVE_INFINITY;
      for await (const chunk of chunks) {
        await handle.appendFile(chunk);
        bytes += chunk.length;
        if (bytes > file.size) break;
        if (bytes < file.size && bytes < reported + PROGRESS_EVERY_BYTES) continue;
        reported = bytes;
        onDownload?.({ file: file.path, bytes, totalBytes: file.size });
        signal?.throwIfAborted();
      }
    }
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/**
 * Node cannot take the file locks that Python uses here, so no two processes share a partial file: each writes under
 * its own id, and takes over what a dead one left.
 */
async function claimPartial(destination: string): Promise<string> {
  const folder = dirname(destination);
  const mine = `${destination}.pid${process.pid}.incomplete`;
  await mkdir(folder, { recursive: true });
  for (const name of await readdir(folder)) {
    const [, blob, pid] = /^(.+)\.pid(\d+)\.incomplete$/.exec(name) ?? [];
    if (blob !== basename(destination) || isRunning(Number(pid))) continue;
    // This fails if another process took it first, which only costs the head start.
    await rename(join(folder, name), mine).catch(() => {});
  }
  return mine;
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

export function hasherFor(file: RemoteFile): Hash {
  return file.hash.length === 64 ? createHash("sha256") : createHash("sha1").update(`blob ${file.size}\0`);
}

async function hashOf(path: string, file: RemoteFile, signal: AbortSignal | undefined): Promise<string> {
  const hash = hasherFor(file);
  for await (const chunk of createReadStream(path, { highWaterMark: 2 ** 20 })) {
    signal?.throwIfAborted();
    hash.update(chunk);
  }
  return hash.digest("hex");
}

async function sizeOf(path: string): Promise<number> {
  return existsSync(path) ? (await stat(path)).size : 0;
}

/** Brings a file into the cache. If the commit does not list it, that is noted instead. */
export async function takeFile(
  client: HubClient,
  cache: RepoCache,
  { repo, commit, path }: { repo: string; commit: string; path: string },
  file: RemoteFile | undefined,
  fetching: DownloadOptions,
): Promise<void> {
  if (!file) return cache.markAbsent(commit, path);
  if (cache.has(commit, path)) return;
  // A gated model lists its files to anyone, with the hashes masked.
  if (!/^[0-9a-f]+$/.test(file.hash)) throw refusal(repo, "GatedRepo");
  const read = (offset: number) => client.read({ repo, commit, path }, offset, fetching.signal);
  await download(file, cache.blob(file.hash), read, fetching);
  await cache.link(commit, path, file.hash);
}
