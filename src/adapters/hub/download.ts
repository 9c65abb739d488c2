import { createHash, type Hash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { mkdir, open, readdir, rename, rm, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { hasCode, TunesmithError } from "../../domain/errors.ts";
import { withRetries } from "../../domain/retry.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import type { DownloadOptions } from "../../ports/model-hub.ts";
import { type HubClient, HubRateLimitError, type RemoteFile, unknownModel } from "./hub-client.ts";
import type { RepoCache } from "./repo-cache.ts";

type ReadFromOffset = (offset: number) => Promise<{ start: number; chunks: AsyncIterable<Uint8Array> }>;

/** Only attempts that download no new bytes count against this limit. */
const MAX_ATTEMPTS_WITHOUT_PROGRESS = 3;
const PROGRESS_EVERY_BYTES = 2 ** 20;

/**
 * The downloads in progress, by destination. A process has one partial file for each destination, so its downloads of
 * the same file run one after another.
 */
const activeDownloads = new Map<string, Promise<void>>();

/**
 * Creates `destination` only when its content is complete, verified and flushed. An interrupted download is resumed.
 */
async function download(
  file: RemoteFile,
  destination: string,
  read: ReadFromOffset,
  options: DownloadOptions,
): Promise<void> {
  for (let other = activeDownloads.get(destination); other; other = activeDownloads.get(destination)) {
    await unlessAborted(Promise.allSettled([other]), options.signal);
  }
  if (existsSync(destination)) return;
  const work = transfer(file, destination, read, options).finally(() => activeDownloads.delete(destination));
  activeDownloads.set(destination, work);
  await work;
}

async function transfer(
  file: RemoteFile,
  destination: string,
  read: ReadFromOffset,
  options: DownloadOptions,
): Promise<void> {
  const partial = await claimPartial(destination);
  let furthest = await sizeOf(partial);
  let attemptsWithoutProgress = 0;
  await withRetries(
    () => append(file, partial, read, options),
    async (error) => {
      const size = await sizeOf(partial);
      if (size <= furthest) attemptsWithoutProgress++;
      furthest = Math.max(furthest, size);
      if (
        !hasCode(error, "hub_unreachable") ||
        error instanceof HubRateLimitError ||
        attemptsWithoutProgress === MAX_ATTEMPTS_WITHOUT_PROGRESS
      )
        throw error;
    },
  );

  if ((await hashOf(partial, file, options.signal)) !== file.hash) {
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
 * Returns the path of this process's partial file. Node cannot take the file locks that Python's huggingface_hub uses,
 * so each process writes to a file named by its pid, and takes over any that a dead process left.
 */
async function claimPartial(destination: string): Promise<string> {
  const folder = dirname(destination);
  const mine = `${destination}.pid${process.pid}.incomplete`;
  await mkdir(folder, { recursive: true });
  for (const name of await readdir(folder)) {
    const [, blob, pid] = /^(.+)\.pid(\d+)\.incomplete$/.exec(name) ?? [];
    if (blob !== basename(destination) || isRunning(Number(pid))) continue;
    // The rename fails if another process took the file first. This download then starts from the beginning.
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

/** Downloads a file into the cache. If the commit has no such file, the cache records that it is absent. */
export async function cacheFile(
  client: HubClient,
  cache: RepoCache,
  { repo, commit, path }: { repo: string; commit: string; path: string },
  file: RemoteFile | undefined,
  options: DownloadOptions,
): Promise<void> {
  if (!file) return cache.markAbsent(commit, path);
  if (cache.has(commit, path)) return;
  // A gated model lists its files to anyone, with the hashes masked.
  if (!/^[0-9a-f]+$/.test(file.hash)) throw unknownModel(repo, "GatedRepo");
  const read = (offset: number) => client.read({ repo, commit, path }, offset, options.signal);
  await download(file, cache.blob(file.hash), read, options);
  await cache.link(commit, path, file.hash);
}
