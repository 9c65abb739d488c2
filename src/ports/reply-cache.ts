import type { ChatReply } from "./chat-model.ts";

export interface CachedReply {
  readonly key: string;
  readonly reply: ChatReply;
  /** The run that asked for it or reused it. A reply is deleted with the last such run. */
  readonly run: string;
}

export interface ReplyCache {
  get(key: string): Promise<ChatReply | undefined>;
  /** A key keeps its latest reply. Nothing is kept for a run that has been deleted. */
  put(entries: readonly CachedReply[]): Promise<void>;
  /** Resolves to how many there were. */
  clear(): Promise<number>;
  /** Removes the least recently used until the rest fit, but none that an unfinished run has used. */
  trim(maxBytes: number): Promise<void>;
}
