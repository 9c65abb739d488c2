import { createHash } from "node:crypto";
import { chunks, isRecord } from "../../domain/collections.ts";
import type { Document } from "../../domain/data/retrieval/document.ts";
import { clausesOf, type FilterClause, type MetadataFilter } from "../../domain/data/retrieval/filter.ts";
import type { StoredCollection } from "../../ports/vector-store.ts";

/**
 * Each metadata value is stored as JSON text, because Chroma can change a number's last digit. A number is also stored
 * as a number, for range filters. The prefixes also avoid Chroma's reserved keys, which start with #, $ or "chroma:".
 */
const JSON_KEY = "json.";
const NUMBER_KEY = "number.";

/** Chroma Cloud's limit on an id. A longer id is replaced by its hash, and stored in the record's metadata. */
const MAX_ID_BYTES = 128;
const HASHED_ID = "sha256:";
const WHOLE_ID_KEY = "id";
/** Chroma Cloud allows 256 bytes for each value in a collection's metadata, and a character takes up to four bytes. */
const PIECE_CHARACTERS = 64;

export type WireMetadata = Record<string, string | number | null>;

export interface WireCollection {
  readonly id: string;
  readonly metadata: Readonly<Record<string, unknown>> | null;
}

export interface WireDocuments {
  readonly ids: string[];
  readonly documents: string[];
  readonly metadatas: (WireMetadata | null)[];
}

/** A Chroma collection's name must end in a letter or digit, and must not look like an IP address. */
export function wireName(name: string): string {
  return `tunesmith.${name.replace(/[^A-Za-z0-9]/g, (mark) => `-${mark.codePointAt(0)?.toString(16)}`)}`;
}

/** Encodes a collection's description as JSON, split over metadata keys. `found` is the existing Chroma collection. */
export function collectionMetadata(collection: StoredCollection, found?: WireCollection): Record<string, unknown> {
  const pieces = [...chunks([...JSON.stringify(collection)], PIECE_CHARACTERS)];
  const entries = pieces.map((piece, i) => [pieceKey(i), piece.join("")]);
  return { ...Object.fromEntries(entries), hashed_ids: !found || hashesIds(found) };
}

/**
 * Decodes a collection's description from its Chroma metadata. Undefined for a collection that another program made.
 */
export function storedOf(collection?: WireCollection): StoredCollection | undefined {
  const metadata = collection?.metadata ?? {};
  let json = "";
  for (let i = 0; pieceKey(i) in metadata; i++) json += metadata[pieceKey(i)];
  return json ? JSON.parse(json) : undefined;
}

function pieceKey(index: number): string {
  return index === 0 ? "tunesmith" : `tunesmith.${index}`;
}

/** A collection without `hashed_ids` was made by an earlier version, and holds ids of any length unchanged. */
function hashesIds({ metadata }: WireCollection): boolean {
  return metadata?.hashed_ids === true;
}

/** The id that Chroma stores. An id that looks like a hash is hashed too, so it cannot collide with a long id. */
export function wireId(collection: WireCollection, id: string): string {
  const hashed = hashesIds(collection) && (Buffer.byteLength(id) > MAX_ID_BYTES || id.startsWith(HASHED_ID));
  return hashed ? HASHED_ID + createHash("sha256").update(id).digest("hex") : id;
}

/** Chroma merges new metadata into the old, so each old key is set to null to remove it. */
export function wireMetadata(
  collection: WireCollection,
  { id, metadata }: Document,
  old: Document["metadata"] = {},
): WireMetadata | null {
  const entries = [...wireEntries(old).map(([key]) => [key, null]), ...wireEntries(metadata)];
  if (wireId(collection, id) !== id) entries.push([WHOLE_ID_KEY, id]);
  return entries.length > 0 ? Object.fromEntries(entries) : null;
}

function wireEntries(metadata: Document["metadata"]): [string, string | number][] {
  return Object.entries(metadata).flatMap(([key, value]): [string, string | number][] => {
    const json: [string, string] = [JSON_KEY + key, JSON.stringify(value)];
    return typeof value === "number" ? [json, [NUMBER_KEY + key, value]] : [json];
  });
}

export function documentsOf({ ids, documents, metadatas }: WireDocuments): Document[] {
  return ids.map((id, i) => {
    const entries = Object.entries(metadatas[i] ?? {})
      .filter(([key]) => key.startsWith(JSON_KEY))
      .map(([key, json]) => [key.slice(JSON_KEY.length), JSON.parse(String(json))]);
    return {
      id: String(metadatas[i]?.[WHOLE_ID_KEY] ?? id),
      text: documents[i] ?? "",
      metadata: Object.fromEntries(entries),
    };
  });
}

export function wireFilter(where?: MetadataFilter): object | undefined {
  const clauses = clausesOf(where).map(wireClause);
  return clauses.length > 1 ? { $and: clauses } : clauses[0];
}

function wireClause(clause: FilterClause): object {
  const operator = `$${clause.test}`;
  if ("bound" in clause) return { [NUMBER_KEY + clause.key]: { [operator]: clause.bound } };
  return { [JSON_KEY + clause.key]: { [operator]: clause.values.map((value) => JSON.stringify(value)) } };
}

/**
 * Writes JSON in which all numbers under `metadatas` and `where` are floats. Chroma reads 2 as an integer, and would
 * truncate 2.5 to 2 to compare the two.
 */
export function wireJson(value: unknown, floats = false): string {
  if (Array.isArray(value) && floats) return `[${value.map((item) => wireJson(item, true))}]`;
  if (!isRecord(value))
    return floats && Number.isInteger(value) ? Number(value).toExponential() : JSON.stringify(value);
  const fields = Object.entries(value)
    .filter(([, field]) => field !== undefined)
    .map(
      ([key, field]) => `${JSON.stringify(key)}:${wireJson(field, floats || key === "metadatas" || key === "where")}`,
    );
  return `{${fields}}`;
}
