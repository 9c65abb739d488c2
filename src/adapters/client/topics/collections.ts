import type {
  AddDocumentsRequest,
  AddDocumentsResult,
  Collection,
  DeleteDocumentsRequest,
  DeleteDocumentsResult,
  NewCollection,
} from "../../../domain/data/retrieval/collection.ts";
import type { Document, DocumentMatch } from "../../../domain/data/retrieval/document.ts";
import type { MetadataFilter } from "../../../domain/data/retrieval/filter.ts";
import type { CollectionQuery } from "../../../domain/data/retrieval/search.ts";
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

    addDocuments(name: string, addition: AddDocumentsRequest, signal?: AbortSignal): Promise<AddDocumentsResult> {
      return transport.post(`${collectionPath(name)}/documents`, addition, signal);
    },

    documents(name: string, where?: MetadataFilter): AsyncIterable<Document> {
      return transport.list(`${collectionPath(name)}/documents`, { where: where && JSON.stringify(where) });
    },

    async queryCollection(name: string, query: CollectionQuery, signal?: AbortSignal): Promise<DocumentMatch[]> {
      return (await transport.post<{ data: DocumentMatch[] }>(`${collectionPath(name)}/query`, query, signal)).data;
    },

    deleteDocuments(name: string, removal: DeleteDocumentsRequest): Promise<DeleteDocumentsResult> {
      return transport.post(`${collectionPath(name)}/delete`, removal);
    },
  };
}

function collectionPath(name: string): string {
  return `/v1/collections/${encodeURIComponent(name)}`;
}
