import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Libsql from "libsql";
import { TunesmithError } from "../../../domain/errors.ts";
import { asDiskFull } from "../../../domain/operations/storage/disk-full.ts";
import { KEY_FILE } from "../../../domain/operations/storage/project-layout.ts";
import { withReserve } from "./reserve.ts";

const LOCK_FILE = "lock";
const URL_FILE = "server-url";
/** How long to wait for the lock, which another process takes briefly when it checks whether the folder is held. */
const LOCK_WAIT_MS = 200;

/** Part of the message of the `conflict` error that `lockFolder` throws, by which callers recognise that error. */
export const FOLDER_HELD = "is held by another tunesmith";

export interface FolderLock {
  /** Writes the server's URL to the folder for clients to find, and an API key that only this user can read. */
  announce(url: string, key: string): void;
  release(): void;
}

/**
 * Locks a data folder for this process. Node has no file locks, so this uses a SQLite lock. The operating system
 * releases it however the process dies, so unlike a pid file it is never stale.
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
        // Keep the key out of git, even in a repository where `tunesmith init` was never run.
        const ignoreFile = join(folder, ".gitignore");
        if (!existsSync(ignoreFile)) withReserve(folder, () => writeFileSync(ignoreFile, `${KEY_FILE}\n`));
        withReserve(folder, () => writeFileSync(keyFile, key, { mode: 0o600 }));
        withReserve(folder, () => writeFileSync(urlFile, url));
      } catch (error) {
        // A full disk is not fatal here, because clients can still be given the server's URL directly.
        if (!asDiskFull(error)) throw error;
      }
    },
    release: () => {
      withdraw();
      unlock();
    },
  };
}

/** The URL of the running server that holds this data folder, if there is one. */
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

/** The API key that the data folder's server wrote there. Undefined if that server runs as another user. */
export function folderKey(folder: string): string | undefined {
  return announced(join(folder, KEY_FILE));
}

function announcedUrl(folder: string): string | undefined {
  return announced(join(folder, URL_FILE));
}

/** Reads a file that the folder's server wrote and may delete at any moment. */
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
    // Keep the journal in memory, so that the lock also works on a full disk.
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
