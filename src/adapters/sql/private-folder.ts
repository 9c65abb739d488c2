import { chmod, mkdir, stat } from "node:fs/promises";

const OWNER = 0o700;
const STICKY = 0o1000;

/**
 * Creates the folder if it is missing, and denies other users access to it and so to every file inside. The mode is
 * left alone if the folder belongs to another user or is shared, as /tmp is.
 */
export async function makePrivateFolder(path: string): Promise<void> {
  await mkdir(path, { recursive: true, mode: OWNER });
  const { mode, uid } = await stat(path);
  const isOpen = (mode & 0o077) !== 0;
  if (isOpen && uid === process.getuid?.() && !(mode & STICKY)) await chmod(path, mode & OWNER);
}
