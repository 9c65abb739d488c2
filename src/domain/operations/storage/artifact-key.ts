import { TunesmithError } from "../../errors.ts";

/** Refuses empty, `.` and `..` parts in a key, because file systems and URLs would resolve them differently. */
export function isArtifactKey(key: string): boolean {
  return !key.includes("\0") && key.split(/[/\\]/).every((part) => !["", ".", ".."].includes(part));
}

export function checkArtifactKey(key: string): void {
  if (isArtifactKey(key)) return;
  throw new TunesmithError("invalid_request", `The artifact key ${key} points outside the store, or at no file.`);
}
