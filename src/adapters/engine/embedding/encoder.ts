import { addScaled, type Matrix, type NdArray, sliceOf, zeros } from "../../../domain/analysis/nd-array.ts";
import { chunks, groupBy } from "../../../domain/collections.ts";
import { TimeSlice, yieldToRequests } from "../../../domain/event-loop.ts";
import { unitVector } from "../../../domain/models/embedding-model.ts";
import type { EmbeddingResult } from "../../../ports/embedder.ts";
import type { EncoderConfig } from "./encoder-config.ts";
import type { EncoderTokenizer } from "./encoder-tokenizer.ts";

/** The neural network of an embedding model. */
export interface EncoderNetwork {
  /** Whether a pass may hold several sequences. */
  readonly takesBatches: boolean;
  /** Takes sequences of one length, and returns the last layer's states [sequences, tokens, width]. It blocks. */
  run(sequences: readonly (readonly number[])[]): Promise<Float32Array>;
}

/** Enough tokens for efficient matrix products, and few enough that a cancel or another caller waits only briefly. */
const TOKENS_A_PASS = 512;
/** Where two windows of a long text meet, each reads this share of its length further, for context. */
const WINDOW_MARGIN = 1 / 8;

/** A part of a text's tokens that fits the model. */
interface TokenWindow {
  readonly ids: readonly number[];
  readonly text: number;
  /** The tokens whose states this window supplies: the row of each, its word, and its weight in that word's mean. */
  readonly shares: readonly { row: number; word: number; weight: number }[];
}

/** Turns texts into vectors with a tokenizer, a network and pooling. */
export class Encoder {
  constructor(
    private readonly network: EncoderNetwork,
    private readonly tokenizer: EncoderTokenizer,
    private readonly pooling: EncoderConfig["pooling"],
  ) {}

  async embed(texts: readonly string[], signal?: AbortSignal): Promise<EmbeddingResult> {
    const { tokenizer } = this;
    const sequences = await mapWithPauses(texts, signal, (text, index) => ({
      index,
      ids: tokenizer.addSpecialTokens(tokenizer.encode(text.trim())),
    }));
    const vectors = new Array<Float32Array>(texts.length);
    for await (const [{ index }, states] of this.statesOf(sequences, signal)) vectors[index] = this.pool(states);
    return { vectors, tokens: sequences.reduce((total, { ids }) => total + ids.length, 0) };
  }

  async embedWords(texts: readonly (readonly string[])[], signal?: AbortSignal): Promise<Matrix[]> {
    const windows: TokenWindow[][] = [];
    for (const [text, words] of texts.entries()) {
      // Byte-level tokenizers mark the start of a word with its leading space. The others ignore that space.
      const tokens = await mapWithPauses(words, signal, (word) => this.tokenizer.encode(` ${word}`));
      windows.push(this.windowsOf(tokens, text));
    }
    const results = new Array<Matrix>(texts.length);
    for await (const [{ text, shares }, states] of this.statesOf(windows.flat(), signal)) {
      const result = results[text] ?? zeros(texts[text]!.length, states.dims[1]!);
      for (const { row, word, weight } of shares) {
        addScaled(sliceOf(result, word).data, sliceOf(states, row).data, weight);
      }
      results[text] = result;
    }
    return results;
  }

  /** Covers the tokens of a text's words with overlapping windows. Even a text without tokens has one. */
  private windowsOf(words: readonly (readonly number[])[], text: number): TokenWindow[] {
    const { room, leading, addSpecialTokens } = this.tokenizer;
    const tokens = words.flatMap((ids, word) => ids.map((id) => ({ id, word, weight: 1 / ids.length })));
    const margin = Math.floor(room * WINDOW_MARGIN);
    const windows: TokenWindow[] = [];
    let done = 0;
    do {
      const start = Math.max(0, done - margin);
      const end = start + room >= tokens.length ? tokens.length : start + room - margin;
      const firstRow = leading + done - start;
      windows.push({
        text,
        ids: addSpecialTokens(tokens.slice(start, start + room).map(({ id }) => id)),
        shares: tokens.slice(done, end).map(({ word, weight }, index) => ({ row: firstRow + index, word, weight })),
      });
      done = end;
    } while (done < tokens.length);
    return windows;
  }

  /**
   * Yields each sequence with its states [tokens, width], in any order. Only sequences of equal length share a pass,
   * so nothing is padded, and no sequence changes another's result.
   */
  private async *statesOf<Sequence extends { readonly ids: readonly number[] }>(
    sequences: readonly Sequence[],
    signal: AbortSignal | undefined,
  ): AsyncGenerator<[Sequence, Matrix]> {
    for (const [length, group] of groupBy(sequences, ({ ids }) => ids.length)) {
      const passes = this.network.takesBatches ? Math.ceil((group.length * length) / TOKENS_A_PASS) : group.length;
      for (const batch of chunks(group, Math.ceil(group.length / passes))) {
        await yieldToRequests();
        signal?.throwIfAborted();
        const data = await this.network.run(batch.map(({ ids }) => ids));
        const states: NdArray = { data, dims: [batch.length, length, data.length / batch.length / length] };
        for (const [index, sequence] of batch.entries()) yield [sequence, sliceOf(states, index)];
      }
    }
  }

  /** Pools states [tokens, width] into a unit vector. Normalising makes a sum equal to the mean. */
  private pool({ data, dims: [, width = 0] }: Matrix): Float32Array {
    if (this.pooling === "cls") return unitVector(data.subarray(0, width));
    const sum = new Float64Array(width);
    for (let start = 0; start < data.length; start += width) {
      for (let column = 0; column < width; column++) sum[column]! += data[start + column]!;
    }
    return unitVector(sum);
  }
}

async function mapWithPauses<Item, Result>(
  items: readonly Item[],
  signal: AbortSignal | undefined,
  work: (item: Item, index: number) => Result,
): Promise<Result[]> {
  const slice = new TimeSlice();
  const results: Result[] = [];
  for (const item of items) {
    if (slice.isOver) await slice.next();
    signal?.throwIfAborted();
    results.push(work(item, results.length));
  }
  return results;
}
