/** A word with its place in the text, in UTF-16 code units. `end` is exclusive. */
export interface Word {
  readonly text: string;
  readonly lower: string;
  readonly start: number;
  readonly end: number;
}

/** Consecutive words, by their indices. Both ends are included. */
export interface Span {
  readonly first: number;
  readonly last: number;
}

/** These scripts put no space between words or, in the case of Hangul, between a word and its particles. */
const UNSPACED = ["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar"]
  .map((script) => `\\p{Script=${script}}`)
  .join("");
const WORD = new RegExp(`(?:(?![${UNSPACED}])\\p{L}\\p{M}{0,8}){1,64}|\\p{Nd}{1,64}|\\S\\p{M}{0,8}`, "gu");

/** Splits a text into runs of letters, runs of digits and single other characters, so `7pm.` is three words. */
function splitWords(text: string): Word[] {
  return Array.from(text.matchAll(WORD), ({ 0: word, index }) => ({
    text: word,
    lower: word.toLowerCase(),
    start: index,
    end: index + word.length,
  }));
}

/** The words that a tagger wants a vector for, in order. None is empty or holds a space. */
export function wordsOf(text: string): string[] {
  return text.match(WORD) ?? [];
}

export interface SplitText {
  readonly text: string;
  readonly words: readonly Word[];
}

export function splitText(text: string): SplitText {
  return { text, words: splitWords(text) };
}

export function textOfSpan({ text, words }: SplitText, { first, last }: Span): string {
  return text.slice(words[first]?.start, words[last]?.end);
}

/** Keeps each span that shares no word with one that was kept before it. */
export function withoutOverlaps<Some extends Span>(spans: readonly Some[], { words }: SplitText): Some[] {
  const taken = new Uint8Array(words.length);
  return spans.filter(({ first, last }) => {
    const isFree = !taken.subarray(first, last + 1).includes(1);
    if (isFree) taken.fill(1, first, last + 1);
    return isFree;
  });
}
