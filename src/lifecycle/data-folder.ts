import { access, constants, mkdir } from "node:fs/promises";
import { resolve } from "node:path";
import { folderKey, folderOwner } from "../app/composition/container.ts";
import { messageOf, TunesmithError } from "../domain/errors.ts";
import { DATA_DIR } from "../domain/storage/project-layout.ts";

/** The URL of the live server that holds a data folder, if one does. */
export async function findServer(dataDir = DATA_DIR): Promise<string | undefined> {
  return folderOwner(resolve(dataDir));
}

/** A full key to that server, for the user who runs it. */
export function findServerKey(dataDir = DATA_DIR): string | undefined {
  return folderKey(resolve(dataDir));
}

export async function prepareFolder(dataDir: string): Promise<void> {
  try {
    await mkdir(dataDir, { recursive: true });
    await access(dataDir, constants.W_OK);
  } catch (cause) {
    const message = `Cannot keep data in ${dataDir} (${messageOf(cause)}). Pass a writable folder as --data-dir.`;
    throw new TunesmithError("invalid_config", message, { cause });
  }
}
