import { getOrCreate } from "../../collections.ts";

/** A phrase with fewer letters and digits than this may be in any text by chance, so it is not looked for. */
const MIN_LENGTH = 20;

/** Finds which of many phrases a long text contains, in one pass. Only letters and digits count, in either case. */
export class PhraseFinder<Key> {
  readonly found = new Set<Key>();
  /** The phrases, by the hash of their last `MIN_LENGTH` characters. */
  private readonly byEnding = new Map<number, { key: Key; letters: string }[]>();
  private longest = 0;
  /** The end of the text so far, where a phrase may have begun. */
  private tail = "";

  constructor(phrases: Iterable<readonly [Key, string]>) {
    for (const [key, phrase] of phrases) {
      const letters = lettersOf(phrase);
      if (letters.length < MIN_LENGTH) continue;
      let hash = 0;
      for (let at = 0; at < letters.length; at++) hash = nextHash(hash, letters.charCodeAt(at));
      getOrCreate(this.byEnding, hash, () => []).push({ key, letters });
      this.longest = Math.max(this.longest, letters.length);
    }
  }

  /** Reads the next piece of text. If it `continues` the piece before, a phrase may span the two. */
  read(piece: string, continues: boolean): void {
    const before = continues ? this.tail : "";
    const text = before + lettersOf(piece);
    let hash = 0;
    for (let at = Math.max(0, before.length - MIN_LENGTH); at < text.length; at++) {
      hash = nextHash(hash, text.charCodeAt(at));
      for (const { key, letters } of this.byEnding.get(hash) ?? []) {
        if (!this.found.has(key) && text.endsWith(letters, at + 1)) this.found.add(key);
      }
    }
    this.tail = text.slice(Math.max(0, text.length - this.longest));
  }
}

function lettersOf(text: string): string {
  return text
    .normalize()
    .toLowerCase()
    .replace(/[^\p{L}\p{M}\p{N}]+/gu, "");
}

/** A rolling hash of the last `MIN_LENGTH` characters: each shifts it by one bit, and it keeps that many bits. */
function nextHash(hash: number, character: number): number {
  return ((hash << 1) + (Math.imul(character, 0x9e3779b1) >>> 12)) & ((1 << MIN_LENGTH) - 1);
}
