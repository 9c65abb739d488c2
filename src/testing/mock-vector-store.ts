import { pageOfRows, positionOf } from "../adapters/shared/position-paging.ts";
import { type Collection, checkDimensions } from "../domain/data/retrieval/collection.ts";
import type { Document } from "../domain/data/retrieval/document.ts";
import { clausesOf, type FilterClause, type MetadataFilter } from "../domain/data/retrieval/filter.ts";
import { TunesmithError } from "../domain/errors.ts";
import type { EmbeddedDocument, StoredCollection, VectorStore } from "../ports/vector-store.ts";

type Row = EmbeddedDocument & { readonly position: number };

/** A vector store in memory, which searches exactly. */
export function mockVectorStore(): VectorStore {
  const collections = new Map<string, { description: StoredCollection; rows: Map<string, Row> }>();
  let positions = 0;

  function rowsOf({ name }: Collection): Map<string, Row> {
    const rows = collections.get(name)?.rows;
    if (rows) return rows;
    throw new TunesmithError("not_found", `There is no collection "${name}".`);
  }

  function matching(collection: Collection, where: MetadataFilter | undefined): Row[] {
    const clauses = clausesOf(where);
    return [...rowsOf(collection).values()].filter((row) => clauses.every((clause) => passes(row, clause)));
  }

  return {
    async save(description) {
      collections.set(description.name, { description, rows: collections.get(description.name)?.rows ?? new Map() });
    },
    find: async (name) => collections.get(name)?.description,
    names: async () => [...collections.keys()],
    drop: async (name) => void collections.delete(name),
    async upsert(collection, documents) {
      for (const { vector } of documents) checkDimensions(collection, vector);
      const rows = rowsOf(collection);
      for (const each of documents)
        rows.set(each.id, { ...each, position: rows.get(each.id)?.position ?? ++positions });
    },
    get: async (collection, ids) => ids.flatMap((id) => rowsOf(collection).get(id) ?? []).map(documentOf),
    async list(collection, { limit, cursor }, where) {
      const after = positionOf(cursor);
      const rest = matching(collection, where).filter(({ position }) => position > after);
      return pageOfRows(rest, limit, documentOf);
    },
    async query(collection, vector, k, where) {
      checkDimensions(collection, vector);
      return matching(collection, where)
        .map((row) => ({ ...documentOf(row), score: cosine(row.vector, vector) }))
        .sort((a, b) => b.score - a.score)
        .slice(0, k);
    },
    async delete(collection, ids) {
      for (const id of ids) rowsOf(collection).delete(id);
    },
    async close() {},
  };
}

function documentOf({ id, text, metadata }: Row): Document {
  return { id, text, metadata };
}

function passes({ metadata }: Row, clause: FilterClause): boolean {
  const value = metadata[clause.key];
  if ("values" in clause) return clause.values.some((each) => each === value) === (clause.test === "in");
  if (typeof value !== "number") return false;
  const { test, bound } = clause;
  return { gt: value > bound, gte: value >= bound, lt: value < bound, lte: value <= bound }[test];
}

/** A vector of zeros has no direction, so it scores 0. */
function cosine(a: Float32Array, b: Float32Array): number {
  const dot = (x: Float32Array, y: Float32Array): number => x.reduce((sum, value, i) => sum + value * (y[i] ?? 0), 0);
  return dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b)) || 0;
}
