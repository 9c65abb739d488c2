import { createHash } from "node:crypto";
import { byKey } from "../../../domain/collections.ts";
import type { NewDocument } from "../../../domain/data/retrieval/document.ts";
import type { PinnedEmbedder } from "../../../domain/models/embedding-model.ts";

/** The length of a hash in hex digits. At 64 bits, a million documents collide with a chance of 1 in 37 million. */
const LENGTH = 16;

function hash(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, LENGTH);
}

export function documentHash({ id, text, metadata }: NewDocument): string {
  return hash([id, text, Object.entries(metadata).sort(byKey)]);
}

export function emptyRevision({ provider, model, revision }: PinnedEmbedder): string {
  return hash([provider, model, revision]);
}

/** Adds documents to a revision hash, or removes them. XOR ignores order and undoes itself, so no rescan is needed. */
export function toggleDocuments(revision: string, documents: readonly NewDocument[]): string {
  const bits = documents.reduce((sum, each) => sum ^ BigInt(`0x${documentHash(each)}`), BigInt(`0x${revision}`));
  return bits.toString(16).padStart(LENGTH, "0");
}
