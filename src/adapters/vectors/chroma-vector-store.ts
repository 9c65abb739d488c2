import { chunks } from "../../domain/collections.ts";
import { type Collection, checkDimensions } from "../../domain/data/retrieval/collection.ts";
import type { Document, DocumentMatch } from "../../domain/data/retrieval/document.ts";
import type { MetadataFilter } from "../../domain/data/retrieval/filter.ts";
import { hasCode, messageOf, TunesmithError } from "../../domain/errors.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import type { Page, PageRequest } from "../../domain/page.ts";
import type { EmbeddedDocument, StoredCollection, VectorStore } from "../../ports/vector-store.ts";
import { HttpClient } from "../shared/http-client.ts";
import { positionOf } from "../shared/position-paging.ts";
import {
  collectionMetadata,
  documentsOf,
  storedOf,
  type WireCollection,
  type WireDocuments,
  wireFilter,
  wireId,
  wireJson,
  wireMetadata,
  wireName,
} from "./chroma-wire.ts";

interface ChromaSettings {
  readonly base_url: string;
  readonly api_key_env?: string;
  readonly tenant: string;
  readonly database: string;
}

/**
 * The records in one request. A Chroma server allows 5,461, Chroma Cloud allows 300, and this many stay under the 40 MB
 * request limit at any usual dimension.
 */
const BATCH = 250;
const TIMEOUT_MS = 60_000;
const CONTENT = ["documents", "metadatas"];

/** Chroma's response to a query. Each field holds one list for each query vector, and only one vector is sent. */
type WireMatches = { [Field in keyof WireDocuments]: [WireDocuments[Field]] } & { distances: [number[]] };

/** A vector store on Chroma's v2 HTTP API. The description of a collection is stored in its Chroma metadata. */
export class ChromaVectorStore implements VectorStore {
  private readonly http: HttpClient;

  constructor(
    private readonly settings: ChromaSettings,
    private readonly env: EnvVars,
  ) {
    this.http = new HttpClient(env);
  }

  async save(collection: StoredCollection): Promise<void> {
    const found = await this.lookUp(collection.name);
    const metadata = collectionMetadata(collection, found);
    const configuration = { hnsw: { space: "cosine" } };
    if (found) await this.call("PUT", `/${found.id}`, { new_metadata: metadata });
    else await this.call("POST", "", { name: wireName(collection.name), metadata, configuration });
  }

  async find(name: string): Promise<StoredCollection | undefined> {
    return storedOf(await this.lookUp(name));
  }

  async names(): Promise<string[]> {
    const names: string[] = [];
    for (let offset = 0; ; offset += BATCH) {
      const page = await this.call<WireCollection[]>("GET", `?limit=${BATCH}&offset=${offset}`);
      names.push(...page.flatMap((each) => storedOf(each)?.name ?? []));
      if (page.length < BATCH) return names;
    }
  }

  async drop(name: string): Promise<void> {
    if (await this.lookUp(name)) await this.call("DELETE", `/${wireName(name)}`);
  }

  async upsert(collection: Collection, documents: readonly EmbeddedDocument[]): Promise<void> {
    for (const { vector } of documents) checkDimensions(collection, vector);
    const target = await this.open(collection.name);
    for (const batch of chunks(documents, BATCH)) {
      const ids = batch.map(({ id }) => wireId(target, id));
      const old = new Map((await this.read(target, { ids })).map(({ id, metadata }) => [id, metadata]));
      await this.call("POST", `/${target.id}/upsert`, {
        ids,
        embeddings: batch.map(({ vector }) => Array.from(vector)),
        documents: batch.map(({ text }) => text),
        metadatas: batch.map((document) => wireMetadata(target, document, old.get(document.id))),
      });
    }
  }

  async get({ name }: Collection, ids: readonly string[]): Promise<Document[]> {
    const target = await this.open(name);
    const found: Document[] = [];
    for (const batch of chunks(ids, BATCH)) {
      found.push(...(await this.read(target, { ids: batch.map((id) => wireId(target, id)) })));
    }
    return found;
  }

  async list({ name }: Collection, { limit, cursor }: PageRequest, where?: MetadataFilter): Promise<Page<Document>> {
    const offset = positionOf(cursor);
    const target = await this.open(name);
    const found: Document[] = [];
    // One document more than the limit is read, to find out whether another page follows.
    while (found.length <= limit) {
      const size = Math.min(BATCH, limit + 1 - found.length);
      const batch = await this.read(target, { where: wireFilter(where), limit: size, offset: offset + found.length });
      found.push(...batch);
      if (batch.length < size) break;
    }
    return { data: found.slice(0, limit), next_cursor: found.length > limit ? String(offset + limit) : null };
  }

  async query(
    collection: Collection,
    vector: Float32Array,
    k: number,
    where?: MetadataFilter,
  ): Promise<DocumentMatch[]> {
    checkDimensions(collection, vector);
    const { id } = await this.open(collection.name);
    const { ids, documents, metadatas, distances } = await this.call<WireMatches>("POST", `/${id}/query`, {
      query_embeddings: [Array.from(vector)],
      n_results: k,
      where: wireFilter(where),
      include: [...CONTENT, "distances"],
    });
    const found = documentsOf({ ids: ids[0], documents: documents[0], metadatas: metadatas[0] });
    return found.map((document, i) => ({ ...document, score: 1 - (distances[0][i] ?? 1) }));
  }

  async delete({ name }: Collection, ids: readonly string[]): Promise<void> {
    const target = await this.open(name);
    for (const batch of chunks(ids, BATCH)) {
      await this.call("POST", `/${target.id}/delete`, { ids: batch.map((id) => wireId(target, id)) });
    }
  }

  close(): Promise<void> {
    return this.http.close();
  }

  private lookUp(name: string): Promise<WireCollection | undefined> {
    return this.open(name).catch((error: unknown) => {
      if (hasCode(error, "not_found")) return undefined;
      throw error;
    });
  }

  /** Finds a collection by name. Records are addressed by its id, which changes if the collection is recreated. */
  private open(name: string): Promise<WireCollection> {
    return this.call("GET", `/${wireName(name)}`);
  }

  private async read({ id }: WireCollection, wanted: object): Promise<Document[]> {
    return documentsOf(await this.call("POST", `/${id}/get`, { ...wanted, include: CONTENT }));
  }

  private async call<Result>(method: string, path: string, body?: object): Promise<Result> {
    const { base_url, tenant, database } = this.settings;
    const scope = `tenants/${encodeURIComponent(tenant)}/databases/${encodeURIComponent(database)}`;
    const key = this.apiKey();
    let status: number;
    let text: string;
    try {
      const response = await this.http.request(`${base_url.replace(/\/+$/, "")}/api/v2/${scope}/collections${path}`, {
        method,
        headers: { "content-type": "application/json", "x-chroma-token": key },
        body: body && wireJson(body),
        headersTimeout: TIMEOUT_MS,
        bodyTimeout: TIMEOUT_MS,
      });
      [status, text] = [response.statusCode, await response.body.text()];
      if (status < 300) return JSON.parse(text);
    } catch (cause) {
      const message = `Chroma did not answer (${messageOf(cause)}). Start it, or check vectors.base_url in the config.`;
      throw new TunesmithError("provider_failed", message, { cause });
    }
    const said = (key ? text.replaceAll(key, "***") : text).slice(0, 500);
    if (text.includes("Quota exceeded")) {
      const advice = "Keep within that limit, or ask Chroma to raise it.";
      throw new TunesmithError(
        "invalid_data",
        `This is past a limit of Chroma Cloud, which answered ${said}. ${advice}`,
      );
    }
    const code = status === 404 && text.includes("NotFoundError") ? "not_found" : "provider_failed";
    throw new TunesmithError(code, `Chroma answered ${status} ${said}. Check \`vectors\` in the config.`);
  }

  private apiKey(): string | undefined {
    const variable = this.settings.api_key_env;
    if (variable === undefined || this.env[variable]) return variable && this.env[variable];
    throw new TunesmithError("invalid_config", `Chroma needs a key. Set ${variable} in the environment or in .env.`);
  }
}
