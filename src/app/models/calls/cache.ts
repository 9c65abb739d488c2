import { hash } from "node:crypto";
import { byKey, definedEntries } from "../../../domain/collections.ts";
import type { UsageCounts } from "../../../domain/models/calls/usage.ts";
import { replayDeltas } from "../../../ports/chat-deltas.ts";
import type { ChatReply, ChatRequest } from "../../../ports/chat-model.ts";
import type { CachedReply } from "../../../ports/reply-cache.ts";
import type { Middleware } from "./call.ts";

interface CacheOptions {
  readonly identity: unknown;
  readonly run: string;
  readonly get: (key: string) => Promise<ChatReply | undefined>;
  readonly put: (entry: CachedReply) => Promise<void>;
  readonly record: (counts: Partial<UsageCounts>) => Promise<void>;
}

export function cache({ identity, run, get, put, record }: CacheOptions): Middleware<ChatRequest, ChatReply> {
  return async (next, request, options) => {
    if (request.cacheScope === undefined) return next(request, options);
    options.signal?.throwIfAborted();
    const key = keyOf(identity, request);
    const hit = await get(key);
    if (hit) {
      // A hit is stored again under this run, so that the reply is kept for as long as this run exists.
      await Promise.all([put({ key, reply: hit, run }), record({ cached_calls: 1 })]);
      replayDeltas(hit, options);
      return { ...hit, cost: 0, cached: true };
    }
    const reply = await next(request, options);
    await put({ key, reply, run });
    return reply;
  };
}

/**
 * The cache key covers the whole request, so that a new parameter cannot be forgotten. The keys inside a JSON schema
 * are not sorted, because the model sees their order.
 */
function keyOf(identity: unknown, request: ChatRequest): string {
  const parts = sortedEntries({ ...request, generation: sortedEntries(request.generation ?? {}) });
  return hash("sha256", JSON.stringify([identity, parts]), "base64url");
}

function sortedEntries(record: object): [string, unknown][] {
  return definedEntries(record).sort(byKey);
}
