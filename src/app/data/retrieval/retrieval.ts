import { inject, injectable } from "inversify";
import { parseDatasetRef } from "../../../domain/data/datasets/dataset.ts";
import type { Collection } from "../../../domain/data/retrieval/collection.ts";
import type { DocumentMatch } from "../../../domain/data/retrieval/document.ts";
import type { SearchSettings } from "../../../domain/data/retrieval/search.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { rethrowAt, specError } from "../../../domain/validation.ts";
import type { VectorStore } from "../../../ports/vector-store.ts";
import { Embeddings, type EmbedOptions } from "../../models/embeddings.ts";
import { TOKENS } from "../../tokens.ts";
import { Collections } from "./collections.ts";

/** Searches a collection by `name`, or by `name@revision`, which fails once the collection's content has changed. */
@injectable()
export class CollectionSearch {
  constructor(
    @inject(TOKENS.vectorStore) private readonly store: VectorStore,
    @inject(Collections) private readonly collections: Collections,
    @inject(Embeddings) private readonly embeddings: Embeddings,
  ) {}

  /** Pins the collection's revision, and refuses a search that could never match. `at` is its path in the spec. */
  async pin<Settings extends SearchSettings>(settings: Settings, at: string): Promise<Settings> {
    const collection = await this.resolve(settings.collection).catch(
      rethrowAt(`${at}.collection`, "not_found", "conflict"),
    );
    const { name, revision, documents } = collection;
    if (documents === 0) throw specError(`${at}.collection`, `"${name}" is empty. Use \`tunesmith collections add\`.`);
    if ((await this.store.list(collection, { limit: 1 }, settings.where)).data.length === 0) {
      throw specError(`${at}.where`, `no document in "${name}" passes this filter. Check its keys and its types.`);
    }
    return { ...settings, collection: `${name}@${revision}` };
  }

  async search(settings: SearchSettings, text: string, options: EmbedOptions = {}): Promise<DocumentMatch[]> {
    const { collection: ref, k, where, min_score = -Infinity } = settings;
    const collection = await this.resolve(ref);
    if (text.trim() === "") return [];
    const { vectors } = await this.embeddings.embed(collection.embedder, [text], options);
    const matches = await this.store.query(collection, vectors[0] ?? new Float32Array(), k, where);
    // Check the revision again, because the collection may have changed while the text was being embedded.
    await this.resolve(ref);
    return matches.filter(({ score }) => score >= min_score);
  }

  private async resolve(ref: string): Promise<Collection> {
    const { name, version } = parseDatasetRef(ref);
    const collection = await this.collections.get(name);
    if (version === undefined || version === collection.revision) return collection;
    const advice = `Undo the change, or start a new run with "${name}" alone.`;
    throw new TunesmithError("conflict", `The collection "${name}" has changed since revision ${version}. ${advice}`);
  }
}
