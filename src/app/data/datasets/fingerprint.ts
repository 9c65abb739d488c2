import { hash } from "node:crypto";

/** Stands in for a text in a set, so that memory follows the number of rows and not their size. */
export function fingerprint(text: string): string {
  return hash("sha256", text, "base64");
}
