import { setImmediate } from "node:timers/promises";
import { type Matrix, zeros } from "../../../domain/analysis/nd-array.ts";
import { TimeSlice } from "../../../domain/event-loop.ts";
import { unitVector } from "../../../domain/models/embedding-model.ts";
import type { Embedder } from "../../../ports/embedder.ts";

const DIMENSIONS = 256;
/** The hash embedder reads only this many characters of a text, as a real model would truncate it. */
const MAX_CHARACTERS = 16_384;

/** Embeds texts by hashing character trigrams, so texts that share words or word parts get similar vectors. */
export const hashEmbedder: Embedder = {
  batchSize: 64,
  async embed(texts, { signal } = {}) {
    // Yield to the event loop between batches, so that other requests are served.
    await setImmediate();
    signal?.throwIfAborted();
    const words = texts.map(wordsOf);
    return { vectors: words.map(vectorOf), tokens: words.flat().length };
  },
  async embedWords(texts, { signal } = {}) {
    const slice = new TimeSlice();
    await slice.next();
    const results: Matrix[] = [];
    for (const words of texts) {
      const result = zeros(words.length, DIMENSIONS);
      for (const [index, word] of words.entries()) {
        if (slice.isOver) await slice.next();
        signal?.throwIfAborted();
        result.data.set(vectorOf(wordsOf(word)), index * DIMENSIONS);
      }
      results.push(result);
    }
    return results;
  },
  close: async () => {},
};

/** Splits a text into words. A text with no words counts as one word, so that its vector is not zero. */
function wordsOf(text: string): string[] {
  const start = text.slice(0, MAX_CHARACTERS).normalize("NFKC").toLowerCase();
  return start.match(/[\p{L}\p{M}\p{N}]+/gu) ?? [start.trim() || " "];
}

function vectorOf(words: readonly string[]): Float32Array {
  const counts = new Float32Array(DIMENSIONS);
  for (const word of words) {
    for (let start = 0; start < word.length; start++) {
      const hash = fnv1a(`<${word}>`.slice(start, start + 3));
      const slot = (hash >>> 8) % DIMENSIONS;
      // A hashed sign makes collisions cancel on average, instead of making all texts look similar.
      counts[slot] = (counts[slot] ?? 0) + (hash < 0 ? -1 : 1);
    }
  }
  return unitVector(counts);
}

function fnv1a(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash;
}
