import { specError } from "../../validation.ts";
import type { Datum } from "../datum.ts";
import type { DocumentMarks } from "./document-tokens.ts";

/** The default `max_length` of raw text. Attention is still a small part of a step's time on a CPU at this length. */
export const DEFAULT_BLOCK_LENGTH = 512;
const MIN_BLOCK_LENGTH = 4;

export interface TextBlock extends Datum {
  /** For each target, the index of the document that it belongs to. */
  readonly documents: readonly number[];
}

/**
 * Documents joined end to end, each between its marks, and cut into blocks of at most `maxLength` tokens. A block opens
 * with the last token of the one before, so every token is a target exactly once. A model that expects BOS also gets it
 * at the start of every block, and is never trained to predict it. Blocks are made on demand, and nothing is copied.
 */
export class PackedText {
  readonly blockCount: number;
  /** The number of tokens that have a loss. */
  readonly trainedTokens: number;
  /** The number of targets in a full block. */
  private readonly stride: number;
  /** What comes before a document's text. Without BOS, that is the end of the document before it. */
  private readonly opening: number;
  /** Where each document starts among the targets, and then where the last one ends. */
  private readonly offsets = [0];

  constructor(
    readonly documents: readonly Uint32Array[],
    private readonly marks: DocumentMarks,
    maxLength: number,
  ) {
    if (maxLength < MIN_BLOCK_LENGTH) throw specError("max_length", `raw text needs at least ${MIN_BLOCK_LENGTH}.`);
    const starts = marks.start === undefined ? 0 : 1;
    this.stride = maxLength - 1 - starts;
    this.opening = marks.start ?? (marks.end.at(-1) as number);
    let total = 0;
    for (const [i, { length }] of documents.entries()) {
      total += (i > 0 ? starts : 0) + length + marks.end.length;
      this.offsets.push(total);
    }
    this.blockCount = Math.ceil(total / this.stride);
    this.trainedTokens = total - starts * Math.max(0, documents.length - 1);
  }

  block(index: number): TextBlock {
    const { start } = this.marks;
    const from = index * this.stride;
    const to = Math.min(from + this.stride, this.offsets.at(-1) as number);
    const first = from === 0 ? this.opening : this.tokenAt(from - 1, this.documentAt(from - 1));
    const tokens = start === undefined || first === start ? [first] : [start, first];
    const weights = tokens.slice(1).map(() => 0);
    const documents = weights.map(() => this.documentAt(from));
    // A full block weighs 1, as a chat does, and a token of the last, shorter block weighs no more than any other.
    const weight = Math.fround(1 / this.stride);
    for (let at = from, document = this.documentAt(from); at < to; at++) {
      if (at === this.offsets[document + 1]) document++;
      const token = this.tokenAt(at, document);
      tokens.push(token);
      weights.push(token === start ? 0 : weight);
      documents.push(document);
    }
    return { input: tokens.slice(0, -1), targets: tokens.slice(1), weights, documents };
  }

  /** A block before its shift into inputs and targets, with a weight of 1 on each trained token. */
  example(index: number): { tokens: number[]; weights: number[] } {
    const { input, targets, weights } = this.block(index);
    return { tokens: [...input.slice(0, 1), ...targets], weights: [0, ...weights.map(Math.sign)] };
  }

  private documentAt(position: number): number {
    let [low, high] = [0, this.documents.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((this.offsets[middle] as number) <= position) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  private tokenAt(position: number, document: number): number {
    const text = this.documents[document] as Uint32Array;
    const { end } = this.marks;
    const inText = position - ((this.offsets[document + 1] as number) - end.length - text.length);
    return inText < 0 ? this.opening : (text[inText] ?? (end[inText - text.length] as number));
  }
}
