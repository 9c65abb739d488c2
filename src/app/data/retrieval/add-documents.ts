import { setImmediate as yieldToRequests } from "node:timers/promises";
import { inject, injectable } from "inversify";
import { chunks } from "../../../domain/collections.ts";
import { describeColumns } from "../../../domain/data/datasets/columns.ts";
import { rowIds } from "../../../domain/data/datasets/dataset.ts";
import {
  cellText,
  findCell,
  findColumn,
  foldName,
  isBlank,
  lineError,
  type SourceRow,
  textOfCell,
} from "../../../domain/data/datasets/row.ts";
import type { AddDocumentsResult, AddFromDatasetRequest } from "../../../domain/data/retrieval/collection.ts";
import {
  type Document,
  type MetadataValue,
  type NewDocument,
  newDocumentSchema,
} from "../../../domain/data/retrieval/document.ts";
import { didYouMean } from "../../../domain/text/nearest.ts";
import { specError } from "../../../domain/validation.ts";
import type { VectorStore } from "../../../ports/vector-store.ts";
import { Embeddings } from "../../models/embeddings.ts";
import { TOKENS } from "../../tokens.ts";
import { checkRows } from "../datasets/check-rows.ts";
import { Datasets } from "../datasets/datasets.ts";
import { Collections } from "./collections.ts";
import { documentHash } from "./revision.ts";

/** Documents are embedded and stored in batches of this size, which is the most work an interruption can waste. */
const BATCH = 128;

/** Validates every document, then embeds those that the collection lacks. Repeating a request resumes it. */
@injectable()
export class AddDocuments {
  constructor(
    @inject(TOKENS.vectorStore) private readonly store: VectorStore,
    @inject(Collections) private readonly collections: Collections,
    @inject(Embeddings) private readonly embeddings: Embeddings,
    @inject(Datasets) private readonly datasets: Datasets,
  ) {}

  fromList(name: string, given: readonly (string | NewDocument)[], signal: AbortSignal): Promise<AddDocumentsResult> {
    const documents = given.map((each) => withId(typeof each === "string" ? { text: each, metadata: {} } : each));
    const clashes = idConflictFinder();
    const at = documents.findIndex(clashes);
    if (at >= 0) throw specError(`documents[${at}].id`, ID_CONFLICT);
    return this.add(name, chunks(documents, BATCH), signal);
  }

  async fromDataset(name: string, source: AddFromDatasetRequest, signal: AbortSignal): Promise<AddDocumentsResult> {
    const dataset = await this.datasets.get(source.dataset);
    for (const key of ["column", "id_column", "metadata"] as const) {
      const missing = [source[key] ?? []].flat().find((column) => !findColumn(column, dataset.columns));
      if (missing === undefined) continue;
      const advice = didYouMean(missing, dataset.columns) || ` ${describeColumns(dataset.columns)}`;
      throw specError(key, `the dataset has no column "${missing}".${advice}`);
    }
    const clashes = idConflictFinder();
    const ids = rowIds(dataset);
    await checkRows(this.datasets.scan(dataset, ids, signal), (row) => {
      if (clashes(withId(documentOf(row, source)))) throw lineError(row.line, ID_CONFLICT);
    });

    const { datasets } = this;
    async function* batches(): AsyncGenerator<Document[]> {
      for (const some of chunks(ids, BATCH)) {
        yield (await datasets.rowsById(dataset, some)).map((row) => withId(documentOf(row, source)));
      }
    }
    return this.add(name, batches(), signal);
  }

  private async add(name: string, batches: DocumentBatches, signal: AbortSignal): Promise<AddDocumentsResult> {
    let collection = await this.collections.get(name);
    const counts = { added: 0, replaced: 0, unchanged: 0 };
    for await (const batch of batches) {
      await yieldToRequests();
      signal.throwIfAborted();
      const distinct = new Map(batch.map((document) => [document.id, document]));
      const stored = await this.store.get(collection, [...distinct.keys()]);
      const hashes = new Map(stored.map((document) => [document.id, documentHash(document)]));
      const changed = [...distinct.values()].filter((document) => hashes.get(document.id) !== documentHash(document));
      const replaced = changed.filter(({ id }) => hashes.has(id)).length;
      counts.added += changed.length - replaced;
      counts.replaced += replaced;
      counts.unchanged += batch.length - changed.length;
      if (changed.length === 0) continue;

      const texts = changed.map(({ text }) => text);
      const { vectors } = await this.embeddings.embed(collection.embedder, texts, { signal });
      const embedded = changed.map((document, i) => ({ ...document, vector: vectors[i] ?? new Float32Array() }));
      collection = await this.collections.write(collection, embedded);
    }
    return { ...collection, ...counts };
  }
}

type DocumentBatches = Iterable<Document[]> | AsyncIterable<Document[]>;

const ID_CONFLICT = "an earlier document has this id and other content. Give each its own id.";

function withId(document: NewDocument): Document {
  return { ...document, id: document.id ?? documentHash(document) };
}

/** Detects a document that reuses an earlier id with different content. An exact copy is harmless, and allowed. */
function idConflictFinder(): (document: Document) => boolean {
  const seen = new Map<string, string>();
  return (document) => {
    const hash = documentHash(document);
    if (!seen.has(document.id)) seen.set(document.id, hash);
    return seen.get(document.id) !== hash;
  };
}

/** Reads text as a number or boolean only if it would print back the same, so "007" and "1.10" stay text. */
function scalarOf(cell: unknown): MetadataValue {
  if (typeof cell === "number" || typeof cell === "boolean") return cell;
  const text = textOfCell(cell);
  if (text === "true" || text === "false") return text === "true";
  return Number.isFinite(Number(text)) && String(Number(text)) === text ? Number(text) : text;
}

function documentOf(row: SourceRow, { column, id_column, metadata }: AddFromDatasetRequest): NewDocument {
  const used = [column, id_column ?? column].map(foldName);
  const keys = metadata ?? Object.keys(row.values).filter((key) => !used.includes(foldName(key)));
  const cells = keys.map((key) => [key, findCell(row.values, key)] as const).filter(([, cell]) => !isBlank(cell));
  const { data, error } = newDocumentSchema.safeParse({
    id: id_column === undefined ? undefined : cellText(row, id_column),
    text: cellText(row, column),
    metadata: Object.fromEntries(cells.map(([key, cell]) => [key, scalarOf(cell)])),
  });
  if (data) return data;
  throw lineError(row.line, error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join(" "));
}
