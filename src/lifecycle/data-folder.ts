import { access, constants } from "node:fs/promises";
import { resolve } from "node:path";
import { folderOwner, makePrivateFolder } from "../app/composition/data-folder.ts";
import { messageOf, TunesmithError } from "../domain/errors.ts";
import { DATA_DIR } from "../domain/operations/storage/project-layout.ts";

/** The URL of the live server that holds a data folder, if one does. */
export async function findServer(dataDir = DATA_DIR): Promise<string | undefined> {
  return folderOwner(resolve(dataDir));
}

export async function prepareFolder(dataDir: string): Promise<void> {
  try {
    await makePrivateFolder(dataDir);
    await access(dataDir, constants.W_OK);
  } catch (cause) {
    const message = `Cannot keep data in ${dataDir} (${messageOf(cause)}). Pass a writable folder as --data-dir.`;
    throw new TunesmithError("invalid_config", message, { cause });
  }
}
