import type { Collection } from "../domain/data/retrieval/collection.ts";
import type { Document, DocumentMatch } from "../domain/data/retrieval/document.ts";
import type { MetadataFilter } from "../domain/data/retrieval/filter.ts";
import type { Page, PageRequest } from "../domain/page.ts";

export interface StoredCollection extends Collection {
  /** Set while the collection's documents are being written. `revision` and `documents` are unreliable until then. */
  readonly changing?: true;
}

export interface EmbeddedDocument extends Document {
  readonly vector: Float32Array;
}

/**
 * Stores collections of embedded documents. The document methods need an existing collection, and take batches of any
 * size. A vector of the wrong length is refused as `invalid_data` before anything is written.
 */
export interface VectorStore {
  /** Creates the collection, or replaces its stored description. */
  save(collection: StoredCollection): Promise<void>;
  find(name: string): Promise<StoredCollection | undefined>;
  names(): Promise<string[]>;
  drop(name: string): Promise<void>;

  /** The ids must be distinct. A stored document with the same id is replaced entirely. */
  upsert(collection: Collection, documents: readonly EmbeddedDocument[]): Promise<void>;
  /** Returns the documents that exist with these ids, in any order. */
  get(collection: Collection, ids: readonly string[]): Promise<Document[]>;
  /** Lists documents in the order in which they were first added. */
  list(collection: Collection, page: PageRequest, where?: MetadataFilter): Promise<Page<Document>>;
  /** Returns the `k` documents with the highest cosine similarity among those that pass the filter, best first. */
  query(collection: Collection, vector: Float32Array, k: number, where?: MetadataFilter): Promise<DocumentMatch[]>;
  delete(collection: Collection, ids: readonly string[]): Promise<void>;
  close(): Promise<void>;
}
