import { createHash, randomBytes } from "node:crypto";
import { KEY_PATTERN, KEY_PREFIX } from "../../../domain/operations/access/api-key.ts";

/** A shorter TUNESMITH_API_KEY could be a word of the log's own. */
const SHORTEST_HIDDEN = 8;

export function newKey(): string {
  return KEY_PREFIX + randomBytes(32).toString("hex");
}

/** A slow or salted hash would add nothing: no table of guesses covers 256 random bits. */
export function digestOf(key: string): string {
  return createHash("sha256").update(key).digest("hex");
}

/** Headers are never logged, but a client may put its key in a URL by mistake. */
export function withoutKeys(line: string, environmentKey = ""): string {
  const forms = environmentKey.length < SHORTEST_HIDDEN ? [] : [environmentKey, encodeURIComponent(environmentKey)];
  return [KEY_PATTERN, ...forms].reduce<string>((rest, key) => rest.split(key).join("[key]"), line);
}
