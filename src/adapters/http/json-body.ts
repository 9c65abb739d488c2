import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { jsonNestsDeeperThan } from "../../domain/text/json.ts";

/** Treats an empty body as absent, because many clients label a POST without a body as JSON. */
export function parseJsonBody(text: string, maxDepth: number): unknown {
  if (text.trim() === "") return undefined;
  if (jsonNestsDeeperThan(text, maxDepth)) {
    throw new TunesmithError("too_large", `The body nests deeper than limits.nesting (${maxDepth}).`);
  }
  try {
    return JSON.parse(text.replace(/^\uFEFF/, ""));
  } catch (cause) {
    throw new TunesmithError("invalid_request", `The body is not JSON: ${messageOf(cause)}`, { cause });
  }
}
