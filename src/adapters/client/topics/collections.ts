import type {
  Added,
  Addition,
  Collection,
  NewCollection,
  Removal,
  Removed,
} from "../../../domain/data/retrieval/collection.ts";
import type { Document, Match } from "../../../domain/data/retrieval/document.ts";
import type { Filter } from "../../../domain/data/retrieval/filter.ts";
import type { Query } from "../../../domain/data/retrieval/search.ts";
import type { Transport } from "../transport.ts";

export function collectionCalls(transport: Transport) {
  return {
    createCollection(collection: NewCollection, signal?: AbortSignal): Promise<Collection> {
      return transport.post("/v1/collections", collection, signal);
    },

    collections(): AsyncIterable<Collection> {
      return transport.list("/v1/collections");
    },

    collection(name: string): Promise<Collection> {
      return transport.json(collectionPath(name));
    },

    dropCollection(name: string): Promise<Collection> {
      return transport.json(collectionPath(name), { method: "DELETE" });
    },

    addDocuments(name: string, addition: Addition, signal?: AbortSignal): Promise<Added> {
      return transport.post(`${collectionPath(name)}/documents`, addition, signal);
    },

    documents(name: string, where?: Filter): AsyncIterable<Document> {
      return transport.list(`${collectionPath(name)}/documents`, { where: where && JSON.stringify(where) });
    },

    async queryCollection(name: string, query: Query, signal?: AbortSignal): Promise<Match[]> {
      return (await transport.post<{ data: Match[] }>(`${collectionPath(name)}/query`, query, signal)).data;
    },

    deleteDocuments(name: string, removal: Removal): Promise<Removed> {
      return transport.post(`${collectionPath(name)}/delete`, removal);
    },
  };
}

function collectionPath(name: string): string {
  return `/v1/collections/${encodeURIComponent(name)}`;
}
