import { access, constants } from "node:fs/promises";
import { makePrivateFolder } from "../app/composition/data-folder.ts";
import { messageOf, TunesmithError } from "../domain/errors.ts";

export async function prepareDataFolder(dataDir: string): Promise<void> {
  try {
    await makePrivateFolder(dataDir);
    await access(dataDir, constants.W_OK);
  } catch (cause) {
    const message = `Cannot keep data in ${dataDir} (${messageOf(cause)}). Pass a writable folder as --data-dir.`;
    throw new TunesmithError("invalid_config", message, { cause });
  }
}
