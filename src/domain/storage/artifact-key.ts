import { TunesmithError } from "../errors.ts";

/** A file system and a URL would each resolve such parts in their own way, so no store takes them. */
export function checkArtifactKey(key: string): void {
  if (key.split(/[/\\]/).some((part) => part === "" || part === "." || part === ".." || part.includes("\0"))) {
    throw new TunesmithError("invalid_request", `The artifact key ${key} points outside the store, or at no file.`);
  }
}
