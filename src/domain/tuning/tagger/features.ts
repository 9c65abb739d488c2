import type { SplitText, Word } from "./words.ts";

/** A hash has 24 bits, so that a float32 tensor holds it exactly. */
export const HASHES = 2 ** 24;
/** A word's first features describe it alone. The rest describe its context. */
export const OWN_FEATURES = 10;
/** How many words on each side, and at the start of the text, count as features whatever their exact place. */
const [BAG_BEFORE, BAG_AFTER, BAG_OPENING] = [10, 6, 6];
export const FEATURES = OWN_FEATURES + 26 + BAG_BEFORE + BAG_AFTER + BAG_OPENING;
/** The hash, and the index, of a feature that is not there. */
export const NO_FEATURE = -1;

function mix(a: number, b: number): number {
  const product = Math.imul(Math.imul(a, 0x9e3779b1) ^ b, 0x85ebca6b);
  return product ^ (product >>> 15);
}

function hashOf(text: string): number {
  let hash = 1;
  for (let at = 0; at < text.length; at++) hash = mix(hash, text.charCodeAt(at));
  return hash;
}

/** `Ab-12` has the shape `Xx-00`. Repeated letters count once. */
function shapeOf(text: string): string {
  return text
    .replace(/[\p{Ll}\p{M}]+/gu, "x")
    .replace(/\p{Lu}+/gu, "X")
    .replace(/\p{Lo}+/gu, "o")
    .replace(/\p{Nd}/gu, "0");
}

/** Hashes of what is known about one word. */
interface Traits {
  readonly lower: number;
  /** The word in lower case, or its shape if it is a number, so that contexts with different numbers are alike. */
  readonly term: number;
  readonly shape: number;
  /** Whether nothing, a space or a line break is on each side. */
  readonly spacing: number;
  /** The shape of the word together with those that touch it, such as `00:00x`. */
  readonly joinedShape: number;
  /** The terms that come before and after those touching words. */
  readonly termBefore: number;
  readonly termAfter: number;
  readonly lineOpening: number;
  readonly previousLineOpening: number;
}

const OUTSIDE: Traits = {
  lower: 0,
  term: 0,
  shape: 0,
  spacing: 0,
  joinedShape: 0,
  termBefore: 0,
  termAfter: 0,
  lineOpening: 0,
  previousLineOpening: 0,
};
const [TOUCHING, SPACE, LINE_BREAK] = [0, 1, 2];
/** The most touching words on each side that a joined shape covers. */
const MAX_JOINED = 5;

function traitsOf({ text, words }: SplitText): Traits[] {
  const shapes = words.map((word) => hashOf(shapeOf(word.text)));
  const lowers = words.map((word) => hashOf(word.lower));
  const terms = words.map((word, at) => (/^\p{Nd}/u.test(word.text) ? shapes[at] : lowers[at]) as number);
  const gaps = words.map((word, at) => {
    const gap = at === 0 ? "\n" : text.slice(words[at - 1]?.end, word.start);
    return gap === "" ? TOUCHING : gap.includes("\n") ? LINE_BREAK : SPACE;
  });
  let [lineOpening, previousLineOpening] = [0, 0];
  return words.map((_, at) => {
    if (gaps[at] === LINE_BREAK) [previousLineOpening, lineOpening] = [lineOpening, terms[at] as number];
    let [first, last] = [at, at];
    while (gaps[first] === TOUCHING && at - first < MAX_JOINED) first--;
    while (gaps[last + 1] === TOUCHING && last - at < MAX_JOINED) last++;
    return {
      lower: lowers[at] as number,
      term: terms[at] as number,
      shape: shapes[at] as number,
      spacing: 3 * (gaps[at] as number) + (gaps[at + 1] ?? LINE_BREAK),
      joinedShape: shapes.slice(first, last + 1).reduce(mix, at - first),
      termBefore: terms[first - 1] ?? 0,
      termAfter: terms[last + 1] ?? 0,
      lineOpening,
      previousLineOpening,
    };
  });
}

/** Gives the hashes of the features of the words from `start` up to `end`, as [words, FEATURES]. */
export type FeatureReader = (start: number, end: number) => Int32Array;

/** Saved taggers depend on every detail of the features, so a change needs a new version of the config. */
export function featureReader(source: SplitText): FeatureReader {
  const traits = traitsOf(source);
  return (start, end) => featureHashes(source.words, traits, start, Math.min(end, traits.length));
}

function featureHashes(words: readonly Word[], traits: readonly Traits[], start: number, end: number): Int32Array {
  const hashes = new Int32Array((end - start) * FEATURES).fill(NO_FEATURE);
  for (let at = start; at < end; at++) {
    const word = traits[at] as Traits;
    const near = (offset: number): Traits => traits[at + offset] ?? OUTSIDE;
    const [previous, next] = [near(-1), near(1)];
    const lower = words[at]?.lower ?? "";
    const placed = [
      0,
      word.lower,
      word.shape,
      mix(word.shape, word.spacing),
      word.joinedShape,
      hashOf(lower.slice(0, 3)),
      hashOf(lower.slice(-2)),
      hashOf(lower.slice(-3)),
      word.lineOpening,
      mix(word.shape, Math.min(lower.length, 10)),

      previous.lower,
      next.lower,
      near(-2).term,
      near(2).term,
      near(-3).term,
      near(3).term,
      previous.shape,
      next.shape,
      previous.joinedShape,
      next.joinedShape,
      mix(previous.term, word.term),
      mix(word.term, next.term),
      mix(near(-2).term, previous.term),
      mix(next.term, near(2).term),
      mix(previous.term, word.shape),
      mix(word.shape, next.term),
      mix(mix(previous.shape, word.shape), next.shape),
      mix(mix(near(-2).term, previous.term), word.shape),
      mix(mix(previous.term, word.shape), next.term),
      mix(word.termBefore, word.joinedShape),
      mix(word.termAfter, word.joinedShape),
      word.termBefore,
      word.termAfter,
      mix(word.lineOpening, word.shape),
      mix(word.previousLineOpening, word.shape),
      mix(32 - Math.clz32(traits.length - at), word.shape),
    ];
    let slot = (at - start) * FEATURES;
    for (const [kind, hash] of placed.entries()) hashes[slot++] = mix(kind + 1, hash) & (HASHES - 1);
    const addBag = (kind: number, from: number, count: number): void => {
      for (let index = from; index < from + count; index++, slot++) {
        const other = traits[index];
        if (other) hashes[slot] = mix(mix(kind, other.term), word.shape) & (HASHES - 1);
      }
    };
    addBag(-1, at - BAG_BEFORE, BAG_BEFORE);
    addBag(-2, at + 1, BAG_AFTER);
    addBag(-3, 0, BAG_OPENING);
  }
  return hashes;
}
