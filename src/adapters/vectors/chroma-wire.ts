import { createHash } from "node:crypto";
import { chunks, isRecord } from "../../domain/collections.ts";
import type { Document } from "../../domain/data/retrieval/document.ts";
import { clausesOf, type FilterClause, type MetadataFilter } from "../../domain/data/retrieval/filter.ts";
import type { StoredCollection } from "../../ports/vector-store.ts";

/**
 * Each value is kept as its JSON, since Chroma can change a number's last digit, and a number also as itself, for
 * ranges. The prefixes also avoid the keys that Chroma reserves: those that start with #, $ or "chroma:".
 */
const JSON_KEY = "json.";
const NUMBER_KEY = "number.";

/** Chroma Cloud's limit. A longer id is sent as its hash, and is kept whole in the record's metadata. */
const MAX_ID_BYTES = 128;
const HASHED_ID = "sha256:";
const WHOLE_ID_KEY = "id";
/** Chroma Cloud takes 256 bytes for a value in a collection's metadata, and a character takes up to four. */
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

/** Chroma wants a name to end in a letter or a digit, and to look like no IP address. */
export function wireName(name: string): string {
  return `tunesmith.${name.replace(/[^A-Za-z0-9]/g, (mark) => `-${mark.codePointAt(0)?.toString(16)}`)}`;
}

/** What tunesmith knows of a collection, as JSON in pieces. `found` is that collection, if Chroma has it already. */
export function collectionMetadata(collection: StoredCollection, found?: WireCollection): Record<string, unknown> {
  const pieces = [...chunks([...JSON.stringify(collection)], PIECE_CHARACTERS)];
  const entries = pieces.map((piece, i) => [pieceKey(i), piece.join("")]);
  return { ...Object.fromEntries(entries), hashed_ids: !found || hashesIds(found) };
}

/** Undefined for another program's collection. */
export function storedOf(collection?: WireCollection): StoredCollection | undefined {
  const metadata = collection?.metadata ?? {};
  let json = "";
  for (let i = 0; pieceKey(i) in metadata; i++) json += metadata[pieceKey(i)];
  return json ? JSON.parse(json) : undefined;
}

function pieceKey(index: number): string {
  return index === 0 ? "tunesmith" : `tunesmith.${index}`;
}

/** A collection without this mark was made by an earlier version, and holds ids of any length as they are. */
function hashesIds({ metadata }: WireCollection): boolean {
  return metadata?.hashed_ids === true;
}

/** An id that looks like a hash is hashed too, or it could be taken for another document's. */
export function wireId(collection: WireCollection, id: string): string {
  const hashed = hashesIds(collection) && (Buffer.byteLength(id) > MAX_ID_BYTES || id.startsWith(HASHED_ID));
  return hashed ? HASHED_ID + createHash("sha256").update(id).digest("hex") : id;
}

/** Chroma merges new metadata into old, where null removes a key. */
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
 * JSON in which the numbers under `metadatas` and `where` are all floats. Chroma takes 2 for an integer and 2.5 for a
 * float, and cuts 2.5 down to 2 to compare the two.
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
