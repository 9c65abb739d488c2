import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Libsql from "libsql";
import { TunesmithError } from "../../../domain/errors.ts";
import { asDiskFull } from "../../../domain/operations/storage/disk-full.ts";
import { KEY_FILE } from "../../../domain/operations/storage/project-layout.ts";
import { withReserve } from "./reserve.ts";

const LOCK_FILE = "lock";
const URL_FILE = "server-url";
/** Long enough to outlast another process's passing look at the lock. */
const LOCK_WAIT_MS = 200;

/** In the message of the `conflict` that `lockFolder` throws. */
export const FOLDER_HELD = "is held by another tunesmith";

export interface FolderLock {
  /** Tells clients where the folder's owner listens, and gives those of the same user a key to it. */
  announce(url: string, key: string): void;
  release(): void;
}

/**
 * Node has no file locks, so this borrows SQLite's. The system frees it when the process dies, however it dies:
 * unlike a pid file, it is never stale.
 */
export function lockFolder(folder: string): FolderLock {
  const [urlFile, keyFile] = [join(folder, URL_FILE), join(folder, KEY_FILE)];
  const withdraw = (): void => {
    for (const file of [urlFile, keyFile]) rmSync(file, { force: true });
  };
  const unlock = tryLock(folder, LOCK_WAIT_MS);
  if (!unlock) {
    const owner = announcedUrl(folder) ?? "an address that it has not announced yet";
    throw new TunesmithError(
      "conflict",
      `The data folder ${folder} ${FOLDER_HELD}, at ${owner}. Use that one, stop it, or pass another --data-dir.`,
    );
  }
  withdraw();
  return {
    announce: (url, key) => {
      try {
        // The folder may be in a repository that `init` never saw.
        const ignoreFile = join(folder, ".gitignore");
        if (!existsSync(ignoreFile)) withReserve(folder, () => writeFileSync(ignoreFile, `${KEY_FILE}\n`));
        withReserve(folder, () => writeFileSync(keyFile, key, { mode: 0o600 }));
        withReserve(folder, () => writeFileSync(urlFile, url));
      } catch (error) {
        // Clients can still be given the address.
        if (!asDiskFull(error)) throw error;
      }
    },
    release: () => {
      withdraw();
      unlock();
    },
  };
}

/** The URL that the folder's live owner announced. */
export function folderOwner(folder: string): string | undefined {
  const url = announcedUrl(folder);
  return url !== undefined && isFolderHeld(folder) ? url : undefined;
}

export function isFolderHeld(folder: string): boolean {
  if (!existsSync(join(folder, LOCK_FILE))) return false;
  const unlock = tryLock(folder, 0);
  unlock?.();
  return !unlock;
}

/** The key that the folder's owner announced, unless another user runs it. */
export function folderKey(folder: string): string | undefined {
  return announced(join(folder, KEY_FILE));
}

function announcedUrl(folder: string): string | undefined {
  return announced(join(folder, URL_FILE));
}

/** The owner may withdraw the file at any moment. */
function announced(file: string): string | undefined {
  try {
    return readFileSync(file, "utf8") || undefined;
  } catch {
    return undefined;
  }
}

function tryLock(folder: string, waitMs: number): (() => void) | undefined {
  const file = new Libsql(join(folder, LOCK_FILE));
  try {
    // A journal on disk would need space, which a full one does not have.
    file.exec(`PRAGMA busy_timeout = ${waitMs}; PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE`);
  } catch (error) {
    file.close();
    if ((error as { code?: string }).code === "SQLITE_BUSY") return undefined;
    throw error;
  }
  return () => {
    file.exec("ROLLBACK");
    file.close();
  };
}
