import { createHash } from "node:crypto";
import { spellingPattern } from "../../../domain/chat/tokens.ts";
import { requireColumns } from "../../../domain/data/datasets/columns.ts";
import { normalizeForComparison } from "../../../domain/data/datasets/comparable.ts";
import type { Dataset } from "../../../domain/data/datasets/dataset.ts";
import { FindingCollector } from "../../../domain/data/datasets/findings.ts";
import { findCell, isBlank, textOfCell } from "../../../domain/data/datasets/row.ts";
import { whenEventLoopIsFree } from "../../../domain/event-loop.ts";
import type { LoadedChatFormat } from "../../../domain/models/model-format.ts";
import type { TokenizedDocument } from "../../../domain/training/text/document-split.ts";
import {
  PIECE_LENGTH,
  piecesOf,
  type TextPiece,
  tokenizePieces,
} from "../../../domain/training/text/document-tokens.ts";
import type { Datasets } from "./datasets.ts";

export type StoredDocument = TokenizedDocument & { readonly id: number };

export interface DocumentRequest {
  readonly dataset: Dataset;
  readonly ids: readonly number[];
  readonly column: string;
  readonly groupBy?: string | undefined;
  /** Without a model's format, the rows are only checked, and the documents have no tokens. */
  readonly format: LoadedChatFormat | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** Reads rows as documents of raw text. Only their tokens are kept, at four bytes each. */
export async function readDocuments(
  datasets: Datasets,
  { dataset, ids, column, groupBy, format, signal }: DocumentRequest,
): Promise<{ documents: StoredDocument[]; findings: FindingCollector }> {
  requireColumns("columns.text", [column], dataset.columns);
  requireColumns("group_by", groupBy === undefined ? [] : [groupBy], dataset.columns);
  const findings = new FindingCollector();
  const controlToken = spellingPattern(format?.profile.tokenizer.controlTokens.keys() ?? []);
  const firstPlaces = new Map<string, string>();
  const documents: StoredDocument[] = [];
  // Short documents are tokenized many at a time, since each call may go to another process.
  let waiting: { document: Omit<StoredDocument, "tokens">; text: string }[] = [];
  let waitingLength = 0;

  async function tokenizeWaiting(): Promise<void> {
    const texts = waiting.map(({ text }) => text);
    const tokens = format ? await tokenizeTexts(texts, format, signal) : [];
    for (const [i, { document }] of waiting.entries()) {
      documents.push({ ...document, tokens: tokens[i] ?? new Uint32Array() });
    }
    [waiting, waitingLength] = [[], 0];
  }

  for await (const row of datasets.scan(dataset, ids, signal)) {
    const cell = findCell(row.values, column);
    if (isBlank(cell)) {
      findings.add("empty_document", row, [`"${column}" is empty.`]);
      continue;
    }
    if (typeof cell === "object") {
      findings.add("not_text", row, [`"${column}" is a list or an object, not text. For chats, use columns.input.`]);
      continue;
    }
    const text = textOfCell(cell);
    const key = await fingerprintOf(text);
    // A line number means little for a row that came from a folder.
    const path = typeof row.values.path === "string" ? row.values.path : undefined;
    const name = path ?? `"${column}"`;
    const first = firstPlaces.get(key);
    if (first === undefined) firstPlaces.set(key, path ?? `line ${row.line}`);
    else findings.add("duplicate", row, [`${name} is the same as ${first}.`]);
    const typed = [...new Set(text.match(controlToken))];
    if (typed.length > 0) findings.add("control_tokens", row, [`${name} has ${typed.join(" and ")}.`]);
    const group = groupBy && normalizeForComparison(textOfCell(findCell(row.values, groupBy)));
    waiting.push({ document: { id: row.id, line: row.line, fingerprint: key, group: group || undefined }, text });
    waitingLength += text.length;
    if (waitingLength >= PIECE_LENGTH) await tokenizeWaiting();
  }
  await tokenizeWaiting();
  return { documents, findings };
}

/** A hash that ignores letter case and white space. A long text is hashed in pieces, between which requests are served. */
async function fingerprintOf(text: string): Promise<string> {
  const hash = createHash("sha256");
  for (const piece of piecesOf(text)) {
    await whenEventLoopIsFree(() => hash.update(normalizeForComparison(piece.text).replaceAll(" ", "")));
  }
  return hash.digest("base64");
}

/** Tokenizes texts of any length, in calls of a bounded size. */
async function tokenizeTexts(
  texts: readonly string[],
  format: LoadedChatFormat,
  signal: AbortSignal | undefined,
): Promise<Uint32Array[]> {
  const calls: TextPiece[][] = [];
  let room = 0;
  for (const piece of texts.flatMap((text) => [...piecesOf(text)])) {
    if (room <= 0) {
      calls.push([]);
      room = PIECE_LENGTH;
    }
    calls.at(-1)?.push(piece);
    room -= piece.text.length;
  }
  const parts: Uint32Array[][] = [];
  for (const pieces of calls) {
    signal?.throwIfAborted();
    for (const [i, tokens] of (await format.run(tokenizePieces, pieces)).entries()) {
      if (!pieces[i]?.continues) parts.push([]);
      parts.at(-1)?.push(Uint32Array.from(tokens));
    }
  }
  return parts.map(joined);
}

function joined(parts: readonly Uint32Array[]): Uint32Array {
  const whole = new Uint32Array(parts.reduce((total, { length }) => total + length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}
