import { hash } from "node:crypto";

const HASH_LENGTH = 12;

/** Removes differences between editors: normalizes accents and line ends, and trims blank lines and trailing spaces. */
export function tidyText(text: string): string {
  const lines = text.normalize("NFC").split(/\r\n?|\n/);
  return lines
    .map((line) => line.trimEnd())
    .join("\n")
    .replace(/^\n+/, "")
    .trimEnd();
}

/** Hashes the result of `tidyText`. Prompts and pipelines both use it, so that a document has one hash in a lineage. */
export function textHash(text: string): string {
  return hash("sha256", text).slice(0, HASH_LENGTH);
}
