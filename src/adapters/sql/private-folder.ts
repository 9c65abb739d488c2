import { chmod, mkdir, stat } from "node:fs/promises";

const OWNER = 0o700;
const STICKY = 0o1000;

/**
 * Makes the folder if it is missing, and closes it to other users, which keeps them from every file inside.
 * A folder that is not this user's to close keeps its mode: another user's, or one that is shared as /tmp is.
 */
export async function makePrivateFolder(path: string): Promise<void> {
  await mkdir(path, { recursive: true, mode: OWNER });
  const { mode, uid } = await stat(path);
  const isOpen = (mode & 0o077) !== 0;
  if (isOpen && uid === process.getuid?.() && !(mode & STICKY)) await chmod(path, mode & OWNER);
}
