import type { Collection } from "../domain/data/retrieval/collection.ts";
import type { Document, DocumentMatch } from "../domain/data/retrieval/document.ts";
import type { MetadataFilter } from "../domain/data/retrieval/filter.ts";
import type { Page, PageRequest } from "../domain/page.ts";

export interface StoredCollection extends Collection {
  /** Set while its documents are being written, when `revision` and `documents` cannot be trusted. */
  readonly changing?: true;
}

export interface EmbeddedDocument extends Document {
  readonly vector: Float32Array;
}

/**
 * The methods for documents take a collection that exists, and batches of any size.
 * A vector of another dimension than the collection's is refused as `invalid_data`, before anything is written.
 */
export interface VectorStore {
  /** Makes the collection, or replaces what is known about it. */
  save(collection: StoredCollection): Promise<void>;
  find(name: string): Promise<StoredCollection | undefined>;
  names(): Promise<string[]>;
  drop(name: string): Promise<void>;

  /** The ids must differ. A document that has one already is replaced whole. */
  upsert(collection: Collection, documents: readonly EmbeddedDocument[]): Promise<void>;
  /** Those that exist, in any order. */
  get(collection: Collection, ids: readonly string[]): Promise<Document[]>;
  /** In the order of first addition. */
  list(collection: Collection, page: PageRequest, where?: MetadataFilter): Promise<Page<Document>>;
  /** The `k` most similar by cosine among those that pass the filter, the best first. */
  query(collection: Collection, vector: Float32Array, k: number, where?: MetadataFilter): Promise<DocumentMatch[]>;
  delete(collection: Collection, ids: readonly string[]): Promise<void>;
  close(): Promise<void>;
}
