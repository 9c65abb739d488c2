/**
 * Turns a text into hashes of its words, word pairs and character n-grams. Only a table of characters and integer
 * arithmetic are used, so that an exported ONNX graph can repeat the steps exactly. Saved models hold these hashes, so
 * the steps must never change.
 */

export interface NgramSettings {
  /** The lengths of the character n-grams, in rising order. There may be none. */
  readonly characterSizes: readonly number[];
  /** How many code points of a text are read. */
  readonly maxCharacters: number;
}

/** The code of white space, and of control, private and unassigned characters. */
export const SPACE_CODE = 2;
/** Code points from here on count as white space. */
export const CODE_POINT_LIMIT = 0x30000;
export const CHARACTER_MULTIPLIER = 0x5bd1e995;
export const WORD_MULTIPLIER = 0x27d4eb2f;
/** A key is the top 23 bits of a 32-bit hash, plus `FIRST_CHARACTER_KEY` or not, so that a float32 can hold it. */
export const KEY_SHIFT = 9;
/** The keys of words and word pairs are below this, and those of character n-grams are not. */
export const FIRST_CHARACTER_KEY = 2 ** (32 - KEY_SHIFT);

const BLANK = /[\p{Z}\p{C}]/u;
/** Punctuation, symbols, and the scripts that are written without spaces. */
const WORD_BY_ITSELF = /[\p{P}\p{S}\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

const knownCodes = new Int32Array(CODE_POINT_LIMIT);

/** A number that a character shares with its other cases and widths. It is odd if the character is a word by itself. */
export function characterCode(codePoint: number): number {
  if (codePoint >= CODE_POINT_LIMIT) return SPACE_CODE;
  if (knownCodes[codePoint] === 0) knownCodes[codePoint] = computeCode(String.fromCodePoint(codePoint));
  return knownCodes[codePoint] as number;
}

function computeCode(character: string): number {
  if (BLANK.test(character)) return SPACE_CODE;
  const plain = character.normalize("NFKC");
  const lower = ([...plain].length === 1 ? plain : character).toLowerCase().replace("ς", "σ").replace("’", "'");
  return 2 * (lower.codePointAt(0) as number) + (WORD_BY_ITSELF.test(lower) ? 1 : 0);
}

/** The key of each n-gram of the text, as many times as it occurs. */
export function ngramKeys(text: string, { characterSizes, maxCharacters }: NgramSettings): number[] {
  const codes = characterCodes(text, maxCharacters);
  const words = wordHashes(codes);
  const keys = words.map((word) => word >>> KEY_SHIFT);
  for (let i = 1; i < words.length; i++) {
    keys.push((Math.imul(words[i - 1] as number, WORD_MULTIPLIER) + (words[i] as number)) >>> KEY_SHIFT);
  }
  for (const size of characterSizes) {
    for (let start = 0; start + size <= codes.length; start++) {
      let hash = 0;
      for (let i = start; i < start + size; i++) hash = Math.imul(hash + (codes[i] as number), CHARACTER_MULTIPLIER);
      keys.push(FIRST_CHARACTER_KEY + (hash >>> KEY_SHIFT));
    }
  }
  return keys;
}

/** The text's codes, with one space at each end and never two spaces in a row. */
function characterCodes(text: string, maxCharacters: number): number[] {
  const codes = [SPACE_CODE];
  for (let at = 0, count = 0; at < text.length && count < maxCharacters; count++) {
    const codePoint = text.codePointAt(at) as number;
    at += codePoint > 0xffff ? 2 : 1;
    const code = characterCode(codePoint);
    if (code !== SPACE_CODE || codes[codes.length - 1] !== SPACE_CODE) codes.push(code);
  }
  if (codes[codes.length - 1] !== SPACE_CODE) codes.push(SPACE_CODE);
  return codes;
}

/** A word's hash is the sum of its codes, of which the nth is multiplied n times by `CHARACTER_MULTIPLIER`. */
function wordHashes(codes: readonly number[]): number[] {
  const hashes: number[] = [];
  let power = 1;
  for (let i = 1; i < codes.length; i++) {
    const code = codes[i] as number;
    const before = codes[i - 1] as number;
    if (code === SPACE_CODE) continue;
    if (before === SPACE_CODE || (before | code) & 1) {
      hashes.push(0);
      power = 1;
    }
    power = Math.imul(power, CHARACTER_MULTIPLIER);
    hashes[hashes.length - 1] = ((hashes[hashes.length - 1] as number) + Math.imul(code, power)) | 0;
  }
  return hashes;
}
