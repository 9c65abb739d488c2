import { inject, injectable } from "inversify";
import type { Dataset } from "../../domain/data/datasets/dataset.ts";
import type { DatasetFromChatsRequest } from "../../domain/data/datasets/import-export.ts";
import type { SourceRow } from "../../domain/data/datasets/row.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { withPauses } from "../../domain/event-loop.ts";
import type { ApiCaller } from "../../domain/operations/access/api-key.ts";
import { type Page, type PageRequest, paged } from "../../domain/page.ts";
import { describeSkipped, rowsOfChat, type SkipReason } from "../../domain/serving/chat-rows.ts";
import type { ChatFilter, ChatMetadata, StoredChat } from "../../domain/serving/stored-chat.ts";
import type { ChatQuery, ChatStore } from "../../ports/chat-store.ts";
import type { Clock } from "../../ports/clock.ts";
import { groupCommit } from "../concurrency/group-commit.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { DeletionService } from "../operations/deletions.ts";
import { TOKENS } from "../tokens.ts";

export type NewStoredChat = Omit<StoredChat, "created_at" | "key_id">;

/** A chat's id. With `api`, a chat that came through the other API is not found. */
type ChatRef = Pick<ChatQuery, "api"> & { readonly id: string };

const HOW_TO_STORE = "A chat is kept only if its request has `store: true`.";

/** Keeps served chats on request, and makes datasets of them. A key that may only chat sees only its own. */
@injectable()
export class StoredChats {
  private readonly write = groupCommit<StoredChat>((chats) => this.store.add(chats));

  constructor(
    @inject(TOKENS.chatStore) private readonly store: ChatStore,
    @inject(TOKENS.clock) private readonly clock: Clock,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(DeletionService) private readonly deletions: DeletionService,
  ) {}

  add(chat: NewStoredChat, { key }: ApiCaller): Promise<void> {
    return this.write({ ...chat, created_at: new Date(this.clock.now()).toISOString(), key_id: key?.id ?? null });
  }

  list(query: ChatQuery, order: "asc" | "desc", page: PageRequest, caller: ApiCaller): Promise<Page<StoredChat>> {
    return this.store.list(caller.access === "chat" ? { ...query, key_id: caller.key?.id } : query, order, page);
  }

  async get(ref: ChatRef, caller: ApiCaller): Promise<StoredChat> {
    const [chat] = (await this.list(ref, "asc", { limit: 1 }, caller)).data;
    if (chat) return chat;
    throw new TunesmithError("not_found", `There is no stored chat "${ref.id}". ${HOW_TO_STORE}`);
  }

  async setMetadata(ref: ChatRef, metadata: ChatMetadata, caller: ApiCaller): Promise<StoredChat> {
    const chat = await this.get(ref, caller);
    await this.store.setMetadata(chat.id, metadata);
    return { ...chat, metadata };
  }

  async delete(ref: ChatRef, caller: ApiCaller): Promise<void> {
    const { id } = await this.get(ref, caller);
    await this.deletions.storedChats({ id });
  }

  /** Saves a row for each complete reply, oldest first. The dataset's warnings count the replies that are left out. */
  toDataset({ name, ...filter }: DatasetFromChatsRequest, signal: AbortSignal): Promise<Dataset> {
    const warnings: string[] = [];
    const rows = this.rows(filter, warnings, signal);
    return this.datasets.save({ name, origin: { type: "chats", filter }, rows, warnings });
  }

  private async *rows(filter: ChatFilter, warnings: string[], signal: AbortSignal): AsyncGenerator<SourceRow> {
    const skipped = new Map<SkipReason, number>();
    let line = 0;
    for await (const chat of withPauses(paged((page) => this.store.list(filter, "asc", page)))) {
      signal.throwIfAborted();
      for (const row of rowsOfChat(chat)) {
        if (typeof row === "string") skipped.set(row, (skipped.get(row) ?? 0) + 1);
        else yield { line: ++line, values: row };
      }
    }
    warnings.push(...describeSkipped(skipped));
    if (line > 0) return;
    const why = warnings.length > 0 ? warnings.join(" ") : `No stored chat matches. ${HOW_TO_STORE}`;
    throw new TunesmithError("invalid_data", `The dataset would have no rows. ${why}`);
  }
}
