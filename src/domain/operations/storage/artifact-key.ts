import { TunesmithError } from "../../errors.ts";

/** A file system and a URL would each resolve an empty, `.` or `..` part in their own way, so no store takes one. */
export function isArtifactKey(key: string): boolean {
  return !key.includes("\0") && key.split(/[/\\]/).every((part) => !["", ".", ".."].includes(part));
}

export function checkArtifactKey(key: string): void {
  if (isArtifactKey(key)) return;
  throw new TunesmithError("invalid_request", `The artifact key ${key} points outside the store, or at no file.`);
}
