import { createHash } from "node:crypto";
import type { UsageCounts } from "../../../../domain/models/calls/usage.ts";
import type { ChatReply, ChatRequest } from "../../../../ports/chat-model.ts";
import type { CachedReply } from "../../../../ports/reply-cache.ts";
import { aroundChat, type Middleware, replayDeltas } from "./middleware.ts";

interface Caching {
  readonly identity: unknown;
  readonly run: string;
  readonly get: (key: string) => Promise<ChatReply | undefined>;
  readonly put: (entry: CachedReply) => Promise<void>;
  readonly record: (counts: Partial<UsageCounts>) => Promise<void>;
}

export function cache({ identity, run, get, put, record }: Caching): Middleware {
  return aroundChat(async (model, request, options) => {
    if (request.cacheScope === undefined) return model.chat(request, options);
    options.signal?.throwIfAborted();
    const key = keyOf(identity, request);
    const hit = await get(key);
    if (hit) {
      // Stored again, so that it is kept for as long as this run is.
      await Promise.all([put({ key, reply: hit, run }), record({ cached_calls: 1 })]);
      replayDeltas(hit, options);
      return { ...hit, cost: 0, cached: true };
    }
    const reply = await model.chat(request, options);
    await put({ key, reply, run });
    return reply;
  });
}

/** Covers the whole request, so a new parameter cannot be forgotten. Order counts within a schema: a model sees it. */
function keyOf(identity: unknown, request: ChatRequest): string {
  const parts = sortedEntries({ ...request, generation: sortedEntries(request.generation ?? {}) });
  return createHash("sha256")
    .update(JSON.stringify([identity, parts]))
    .digest("base64url");
}

function sortedEntries(record: object): [string, unknown][] {
  return Object.entries(record)
    .filter(([, value]) => value !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1));
}
