import { hash } from "node:crypto";

/** A hash to keep in a set in place of a text, so that memory grows with the number of rows and not their size. */
export function fingerprint(text: string): string {
  return hash("sha256", text, "base64");
}
