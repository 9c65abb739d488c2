import type { Page, PageRequest } from "../domain/page.ts";
import type { ChatFilter, ChatMetadata, StoredChat } from "../domain/serving/stored-chat.ts";

export interface ChatQuery extends ChatFilter {
  readonly id?: string;
  readonly api?: StoredChat["api"];
  readonly key_id?: string;
}

/**
 * Keeps the served chats that clients asked to store. The last 32 characters of a chat's id are hexadecimal digits that
 * grow with time, and they give the order of a list.
 */
export interface ChatStore {
  add(chats: readonly StoredChat[]): Promise<void>;
  /**
   * A cursor is the id of a chat, which may since have been deleted. A page of large chats has fewer than `limit`, so
   * that it takes only a few megabytes.
   */
  list(query: ChatQuery, order: "asc" | "desc", page: PageRequest): Promise<Page<StoredChat>>;
  setMetadata(id: string, metadata: ChatMetadata): Promise<void>;
  /** Deletes in small steps, and returns how many chats there were. `DeletionStore.sweep` then frees their space. */
  remove(query: ChatQuery): Promise<number>;
}
