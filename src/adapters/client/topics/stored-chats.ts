import type { Dataset } from "../../../domain/data/datasets/dataset.ts";
import type { DatasetFromChatsRequest } from "../../../domain/data/datasets/import-export.ts";
import type { ChatFilter, DeleteChatsRequest, StoredChat } from "../../../domain/serving/stored-chat.ts";
import type { ApiTransport, Paginator } from "../transport.ts";

export function storedChatMethods(transport: ApiTransport) {
  return {
    /** Lists the chats that were served with `store: true`, newest first. */
    storedChats({ metadata = {}, ...filter }: ChatFilter = {}): Paginator<StoredChat> {
      const pairs = Object.entries(metadata).map(([key, value]) => [`metadata[${key}]`, value]);
      return transport.list("/v1/chats", { ...filter, ...Object.fromEntries(pairs) });
    },

    storedChat(id: string): Promise<StoredChat> {
      return transport.json(chatPath(id));
    },

    deleteStoredChat(id: string): Promise<void> {
      return transport.delete(chatPath(id));
    },

    deleteStoredChats(request: DeleteChatsRequest): Promise<{ deleted: number }> {
      return transport.post("/v1/chats/delete", request);
    },

    /** The dataset's warnings count the replies that were left out, such as those that were cut off. */
    datasetFromChats(request: DatasetFromChatsRequest, signal?: AbortSignal): Promise<Dataset> {
      return transport.post("/v1/datasets/from-chats", request, signal);
    },
  };
}

function chatPath(id: string): string {
  return `/v1/chats/${encodeURIComponent(id)}`;
}
