import type { NdArray } from "../../analysis/nd-array.ts";
import { vectorOf } from "../../analysis/nd-array.ts";
import type { FitTimer } from "../fit-timer.ts";
import { FIRST_CHARACTER_KEY, type NgramSettings, ngramKeys } from "./ngram-keys.ts";

export interface SparseVector {
  /** Positions in the vocabulary, in no order. */
  readonly ids: Int32Array;
  readonly values: Float32Array;
}

export type TfIdfTensors = {
  /** The vocabulary: the keys of its n-grams, in rising order. */
  readonly ngram_keys: NdArray;
  readonly ngram_idf: NdArray;
};

/** Weighs a text's n-grams by (1 + ln count) × idf. Words and character n-grams are then each scaled to a norm of 1. */
export class TfIdf {
  private readonly idOfKey = new Map<number, number>();
  /** All zero between calls. */
  private readonly counts: Int32Array;

  constructor(
    readonly settings: NgramSettings,
    readonly tensors: TfIdfTensors,
  ) {
    for (const [id, key] of tensors.ngram_keys.data.entries()) this.idOfKey.set(key | 0, id);
    this.counts = new Int32Array(this.size);
  }

  get size(): number {
    return this.tensors.ngram_keys.data.length;
  }

  vector(text: string): SparseVector {
    const { counts } = this;
    const keys = this.tensors.ngram_keys.data;
    const idf = this.tensors.ngram_idf.data;
    const found: number[] = [];
    for (const key of ngramKeys(text, this.settings)) {
      const id = this.idOfKey.get(key);
      if (id === undefined) continue;
      if (counts[id] === 0) found.push(id);
      counts[id] = (counts[id] as number) + 1;
    }
    const values = new Float32Array(found.length);
    let wordSquares = 0;
    let characterSquares = 0;
    for (let i = 0; i < found.length; i++) {
      const id = found[i] as number;
      const value = (counts[id] === 1 ? 1 : 1 + Math.log(counts[id] as number)) * (idf[id] as number);
      values[i] = value;
      counts[id] = 0;
      if ((keys[id] as number) < FIRST_CHARACTER_KEY) wordSquares += value * value;
      else characterSquares += value * value;
    }
    for (let i = 0; i < found.length; i++) {
      const isWord = (keys[found[i] as number] as number) < FIRST_CHARACTER_KEY;
      values[i] = (values[i] as number) / Math.sqrt(isWord ? wordSquares : characterSquares);
    }
    return { ids: new Int32Array(found), values };
  }
}

export interface VocabularyOptions {
  readonly characterSizes: readonly number[];
  /** The n-grams that occur in the most texts are kept. */
  readonly maxSize: number;
  /** An n-gram must occur in this many texts. */
  readonly minTexts: number;
}

/** Even a fit with no time left reads this many rows, so that it has a model to return. */
export const MIN_ROWS_READ = 200;

/** Learns the vocabulary. If time runs out it is that of the first texts, so pass them in random order. */
export async function fitTfIdf(texts: readonly string[], options: VocabularyOptions, timer: FitTimer): Promise<TfIdf> {
  const settings = await affordableSettings(texts, options.characterSizes, timer);
  // For each key, the number of texts that have it. The top bit marks the keys of the text that is being read.
  const textCounts = new Int32Array(2 * FIRST_CHARACTER_KEY);
  const seen: number[] = [];
  let read = 0;
  for (const text of texts) {
    if (read >= MIN_ROWS_READ && timer.isOutOfTime) break;
    const keys = ngramKeys(text, settings);
    for (const key of keys) {
      const count = textCounts[key] as number;
      if (count === 0) seen.push(key);
      if (count >= 0) textCounts[key] = (count + 1) | (1 << 31);
    }
    for (const key of keys) textCounts[key] = (textCounts[key] as number) & 0x7fffffff;
    read++;
    if (timer.isOver) await timer.next();
  }

  const keys = await commonestKeys(seen, textCounts, read, options, timer);
  const idf = keys.map((key) => 1 + Math.log((1 + read) / (1 + (textCounts[key] as number))));
  return new TfIdf(settings, { ngram_keys: vectorOf(keys), ngram_idf: vectorOf(idf) });
}

async function commonestKeys(
  seen: readonly number[],
  textCounts: Int32Array,
  textCount: number,
  { maxSize, minTexts }: VocabularyOptions,
  timer: FitTimer,
): Promise<Float32Array> {
  const keysByCount: number[][] = new Array(textCount + 1);
  for (let i = 0; i < seen.length; i++) {
    const count = textCounts[seen[i] as number] as number;
    keysByCount[count] ??= [];
    if (keysByCount[count].length < maxSize) keysByCount[count].push(seen[i] as number);
    if (i % 4096 === 0 && timer.isOver) await timer.next();
  }
  const kept: number[] = [];
  for (let count = textCount; count >= minTexts; count--) {
    for (const key of keysByCount[count]?.slice(0, maxSize - kept.length) ?? []) kept.push(key);
  }
  return new Float32Array(kept).sort();
}

export const MAX_CHARACTERS_READ = 16_384;
/** The n-grams of all texts together, each of which takes 8 bytes while a model is fitted. */
const MAX_NGRAMS = 20_000_000;
const SAMPLE_SIZE = 100;

/** Keeps the n-grams within `MAX_NGRAMS`, first with fewer character n-grams, and then by reading less of each text. */
async function affordableSettings(
  texts: readonly string[],
  characterSizes: readonly number[],
  timer: FitTimer,
): Promise<NgramSettings> {
  const sample = texts.slice(0, SAMPLE_SIZE);
  let settings: NgramSettings = { characterSizes, maxCharacters: MAX_CHARACTERS_READ };
  for (;;) {
    let count = 0;
    for (const text of sample) {
      count += new Set(ngramKeys(text, settings)).size;
      if (timer.isOver) await timer.next();
    }
    if (count * texts.length <= MAX_NGRAMS * sample.length) return settings;
    const { length } = settings.characterSizes;
    if (length > 0) settings = { ...settings, characterSizes: length > 1 ? [4] : [] };
    else settings = { ...settings, maxCharacters: Math.floor(settings.maxCharacters * 0.7) };
  }
}
