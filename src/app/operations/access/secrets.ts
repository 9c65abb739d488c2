import { createHash, randomBytes } from "node:crypto";
import { KEY_PATTERN, KEY_PREFIX } from "../../../domain/operations/access/api-key.ts";

/** A TUNESMITH_API_KEY shorter than this is not redacted, because it could match an ordinary word in the log. */
const SHORTEST_HIDDEN = 8;

export function newKey(): string {
  return KEY_PREFIX + randomBytes(32).toString("hex");
}

/** Hashes an API key. A slow or salted hash would add nothing, since 256 random bits cannot be guessed. */
export function digestOf(key: string): string {
  return createHash("sha256").update(key).digest("hex");
}

/** Redacts API keys from a log line. Headers are never logged, but a client may put its key in a URL by mistake. */
export function withoutKeys(line: string, environmentKey = ""): string {
  const forms = environmentKey.length < SHORTEST_HIDDEN ? [] : [environmentKey, encodeURIComponent(environmentKey)];
  return [KEY_PATTERN, ...forms].reduce<string>((rest, key) => rest.split(key).join("[key]"), line);
}
