import { inject, injectable } from "inversify";
import pLimit from "p-limit";
import {
  type Collection,
  checkDimensions,
  type DeleteDocumentsRequest,
  type DeleteDocumentsResult,
  type NewCollection,
} from "../../../domain/data/retrieval/collection.ts";
import type { Document } from "../../../domain/data/retrieval/document.ts";
import type { MetadataFilter } from "../../../domain/data/retrieval/filter.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { collect, type Page, type PageRequest, pageByName, paged } from "../../../domain/page.ts";
import { didYouMean } from "../../../domain/text/nearest.ts";
import type { Mutex } from "../../../ports/mutex.ts";
import type { EmbeddedDocument, VectorStore } from "../../../ports/vector-store.ts";
import { Embeddings } from "../../models/embeddings.ts";
import { TOKENS } from "../../tokens.ts";
import { emptyRevision, toggleDocuments } from "./revision.ts";

/** Manages document collections. Each one's revision hash stays correct through concurrent writes and crashes. */
@injectable()
export class Collections {
  private readonly oneAtATime = pLimit(1);

  constructor(
    @inject(TOKENS.vectorStore) private readonly store: VectorStore,
    @inject(Embeddings) private readonly embeddings: Embeddings,
    @inject(TOKENS.collectionsMutex) private readonly crossNodeMutex: Mutex,
  ) {}

  /** Creates a collection. It embeds one text first, to find the vector length and to prove that the embedder works. */
  async create({ name, embedder: wanted }: NewCollection, signal?: AbortSignal): Promise<Collection> {
    const embedder = await this.embeddings.pin(wanted);
    const { vectors } = await this.embeddings.embed(embedder, [name], { signal });
    const dimensions = vectors[0]?.length ?? 0;
    const revision = emptyRevision(embedder);
    const collection = { name, embedder, dimensions, documents: 0, revision, created_at: new Date().toISOString() };
    return this.withLock(async () => {
      if (await this.store.find(name)) {
        throw new TunesmithError("conflict", `The collection "${name}" exists already. Add to it, or drop it first.`);
      }
      await this.store.save(collection);
      return collection;
    });
  }

  async get(name: string): Promise<Collection> {
    const found = await this.store.find(name);
    return found && !found.changing ? found : this.withLock(() => this.loadAndRepair(name));
  }

  /** Lists the collections, sorted by name. */
  async list(page: PageRequest): Promise<Page<Collection>> {
    const names = await this.store.names();
    return pageByName(new Map(names.map((name) => [name, name])), page, (name) => this.get(name));
  }

  drop(name: string): Promise<Collection> {
    return this.withLock(async () => {
      const collection = await this.loadAndRepair(name);
      await this.store.drop(name);
      return collection;
    });
  }

  async documents(name: string, page: PageRequest, where?: MetadataFilter): Promise<Page<Document>> {
    return this.store.list(await this.get(name), page, where);
  }

  /** Stores documents that were embedded for `target`. Fails if that collection was since dropped and recreated. */
  write(target: Collection, documents: readonly EmbeddedDocument[]): Promise<Collection> {
    return this.withLock(async () => {
      const collection = await this.loadAndRepair(target.name);
      if (collection.created_at !== target.created_at) {
        throw new TunesmithError("conflict", `"${target.name}" was dropped and made anew. Add the documents again.`);
      }
      for (const { vector } of documents) checkDimensions(collection, vector);
      const ids = documents.map(({ id }) => id);
      const old = await this.store.get(collection, ids);
      return this.change(collection, old, documents, () => this.store.upsert(collection, documents));
    });
  }

  remove(name: string, { ids, where }: DeleteDocumentsRequest): Promise<DeleteDocumentsResult> {
    return this.withLock(async () => {
      const collection = await this.loadAndRepair(name);
      const old = await (ids ? this.store.get(collection, [...new Set(ids)]) : collect(this.scan(collection, where)));
      const oldIds = old.map(({ id }) => id);
      const changed = await this.change(collection, old, [], () => this.store.delete(collection, oldIds));
      return { ...changed, deleted: old.length };
    });
  }

  /** Runs `work` under a lock that all nodes share. Nothing slow, such as embedding, may be done while it is held. */
  private withLock<T>(work: () => Promise<T>): Promise<T> {
    return this.oneAtATime(() => this.crossNodeMutex(work));
  }

  /** Chroma has no transactions, so the `changing` flag is what tells the next reader that a change was interrupted. */
  private async change(
    before: Collection,
    removed: readonly Document[],
    added: readonly Document[],
    apply: () => Promise<void>,
  ): Promise<Collection> {
    const documents = before.documents - removed.length + added.length;
    const after = { ...before, documents, revision: toggleDocuments(before.revision, [...removed, ...added]) };
    await this.store.save({ ...before, changing: true });
    await apply();
    await this.store.save(after);
    return after;
  }

  /** Recounts a collection whose last change was interrupted. Call it under the lock, so no change is in progress. */
  private async loadAndRepair(name: string): Promise<Collection> {
    const found = await this.store.find(name);
    if (!found) {
      const advice = didYouMean(name, await this.store.names()) || " Make it with `tunesmith collections create`.";
      throw new TunesmithError("not_found", `There is no collection "${name}".${advice}`);
    }
    const { changing, ...collection } = found;
    if (!changing) return collection;
    const recounted = { ...collection, documents: 0, revision: emptyRevision(collection.embedder) };
    for await (const document of this.scan(collection)) {
      recounted.documents++;
      recounted.revision = toggleDocuments(recounted.revision, [document]);
    }
    await this.store.save(recounted);
    return recounted;
  }

  private scan(collection: Collection, where?: MetadataFilter): AsyncIterable<Document> {
    return paged((page) => this.store.list(collection, page, where));
  }
}
