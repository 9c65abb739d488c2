import { offloader } from "./offloader.ts";
import "reflect-metadata";
import { MemoryRateLedger } from "../../src/adapters/memory-rate-ledger.ts";
import { SqlReplyCache } from "../../src/adapters/sql/calls/sql-reply-cache.ts";
import { SqlUsageStore } from "../../src/adapters/sql/calls/sql-usage-store.ts";
import { openLibsql } from "../../src/adapters/sql/libsql/libsql.ts";
import { SqlRunStore } from "../../src/adapters/sql/runs/sql-run-store.ts";
import type { Database } from "../../src/adapters/sql/tables.ts";
import type { CallTarget } from "../../src/app/models/calls/call.ts";
import { CallPipeline } from "../../src/app/models/calls/call-pipeline.ts";
import { callSettingsSchema, providerLimitsSchema } from "../../src/domain/models/calls/settings.ts";
import { ProviderError } from "../../src/domain/models/provider-error.ts";
import type { ChatCallControls, ChatModel, ChatReply, ChatRequest } from "../../src/ports/chat-model.ts";
import type { RateLedger } from "../../src/ports/rate-ledger.ts";
import { ManualClock } from "./manual-clock.ts";

export const ask = (more: Partial<ChatRequest> = {}): ChatRequest => ({
  messages: [{ role: "user", content: "Hello" }],
  generation: { max_tokens: 100 },
  ...more,
});

export const reply = (more: Partial<ChatReply> = {}): ChatReply => ({
  text: "Hi",
  reasoning: undefined,
  toolCalls: [],
  finishReason: "stop",
  usage: { inputTokens: 10, outputTokens: 20 },
  cost: null,
  latencyMs: 5,
  ...more,
});

export const failure = (status: number | undefined, retryAfterMs?: number) =>
  new ProviderError(`Failed with ${status}.`, {
    status,
    retryable: status !== 401,
    retryAfterMs,
    unserved: status ? "turned_away" : undefined,
  });

export const unreachable = () => new ProviderError("No connection.", { retryable: true, unserved: "unreachable" });

type Answer = (call: ChatCallControls & { request: ChatRequest; index: number }) => ChatReply | Promise<ChatReply>;

/** Answers only by being aborted. */
export const hang: Answer = ({ signal }) =>
  new Promise((_, reject) => signal?.addEventListener("abort", () => reject(signal.reason)));

/** Stores the runs v001 and v002, since replies are cached only for a run that exists. */
export async function withRuns(db: Database) {
  const run = { idPrefix: "v", spec: { kind: "eval" }, models: {}, warnings: [] };
  for (const _ of [1, 2]) await new SqlRunStore(db).create(run);
  return db;
}

/** The real pipeline and stores, on a manual clock. Pass the `db` of an earlier one to stand for a restart. */
export async function callPipeline(settings = {}, earlier?: Database, ledger?: RateLedger) {
  const db = earlier ?? (await withRuns(await openLibsql(":memory:")));
  const clock = new ManualClock();
  const config = { calls: callSettingsSchema.parse(settings) };
  const pipeline = new CallPipeline(
    config,
    clock,
    new SqlReplyCache(db),
    new SqlUsageStore(db),
    ledger ?? new MemoryRateLedger(clock),
    offloader,
  );
  type Target = Partial<CallTarget> & { limits?: object };

  function wrap(model: ChatModel, { limits = {}, ...target }: Target = {}) {
    const provider = { name: "cloud", limits: providerLimitsSchema.parse(limits) };
    return pipeline.wrap(model, { name: "judge", identity: "big", provider, runId: "v001", cache: true, ...target });
  }

  /** A wrapped model that answers as told. `calls` holds what reached it, and when. */
  function scripted(answer: Answer = () => reply(), target: Target = {}) {
    const calls: { request: ChatRequest; at: number }[] = [];
    const start = clock.now();
    const chat: ChatModel["chat"] = async (request, options) =>
      answer({ ...options, request, index: calls.push({ request, at: clock.now() - start }) - 1 });
    return { ...wrap({ chat, close: async () => {} }, target), calls };
  }

  return { db, clock, pipeline, wrap, scripted, usage: async () => (await pipeline.usage({}, { limit: 100 })).data };
}

export const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));

/** As if this long had passed on the database's clock, which no test can move. */
export async function age(db: Database, ms: number) {
  for (const table of ["rated_calls", "reservations"] as const) {
    await db
      .updateTable(table)
      .set((eb) => ({ lapses_at: eb("lapses_at", "-", ms) }))
      .execute();
  }
}
