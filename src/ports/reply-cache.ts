import type { ChatReply } from "./chat-model.ts";

export interface CachedReply {
  readonly key: string;
  readonly reply: ChatReply;
  /** The run that requested or reused the reply. A reply is deleted when the last such run is deleted. */
  readonly run: string;
}

export interface ReplyCache {
  get(key: string): Promise<ChatReply | undefined>;
  /** Stores replies, replacing any with the same key. Entries of a run that has been deleted are ignored. */
  put(entries: readonly CachedReply[]): Promise<void>;
  /** Deletes every cached model reply, and returns how many there were. */
  clear(): Promise<number>;
  /** Deletes the least recently used replies until the rest fit, except those that an unfinished run has used. */
  trim(maxBytes: number): Promise<void>;
}
