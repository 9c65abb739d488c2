import type { StoredSpec } from "../../domain/runs/run.ts";
import type { ChatReply } from "../../ports/chat-model.ts";

/** Fails the test if a value that it needs is missing. */
export function present<T>(value: T | null | undefined): T {
  if (value === undefined || value === null) throw new Error(`Expected a value, and got ${value}.`);
  return value;
}

/** A spec with only the keys that a store or a tracker reads. */
export function specOf(kind: StoredSpec["kind"], note?: string): StoredSpec {
  return { kind, ...(note !== undefined && { note }) } as StoredSpec;
}

export function replyOf(text: string): ChatReply {
  return { text, reasoning: undefined, toolCalls: [], finishReason: "stop", usage: null, cost: null, latencyMs: 5 };
}
