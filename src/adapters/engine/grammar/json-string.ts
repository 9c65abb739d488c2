import { either, type GrammarState, literal } from "./state.ts";

export interface LengthBounds {
  readonly min: number;
  readonly max: number;
}

export const ANY_LENGTH: LengthBounds = { min: 0, max: Infinity };

const span = (first: number, last: number): string =>
  String.fromCharCode(...Array.from({ length: last - first + 1 }, (_, i) => first + i));

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const TRAILING = span(0x80, 0xbf);
const HEX = "0123456789abcdefABCDEF";

/**
 * The ways to write a character in several bytes, each as the bytes that are allowed in each place. They leave out
 * malformed UTF-8 and lone surrogates, so a token may hold part of a character and the text is still well formed.
 */
const LONG_CHARACTERS: readonly (readonly string[])[] = [
  [span(0xc2, 0xdf), TRAILING],
  ["\xe0", span(0xa0, 0xbf), TRAILING],
  [`${span(0xe1, 0xec)}\xee\xef`, TRAILING, TRAILING],
  ["\xed", span(0x80, 0x9f), TRAILING],
  ["\xf0", span(0x90, 0xbf), TRAILING, TRAILING],
  [span(0xf1, 0xf3), TRAILING, TRAILING, TRAILING],
  ["\xf4", span(0x80, 0x8f), TRAILING, TRAILING],
  ["\\", 'n"\\/bfrt'],
  ["\\", "u", HEX.replace(/d/gi, ""), HEX, HEX, HEX],
  ["\\", "u", "dD", "01234567", HEX, HEX],
  ["\\", "u", "dD", "89abAB", HEX, HEX, "\\", "u", "dD", "cdefCDEF", HEX, HEX],
];

/** For each byte, what may follow it in a character that it starts. */
const CONTINUATIONS = Array.from(span(0, 255), (byte) =>
  LONG_CHARACTERS.filter(([first]) => first!.includes(byte)).map((places) => places.slice(1)),
);

/** A JSON string. As in JSON Schema, its length is counted in code points. */
export function jsonString({ min, max }: LengthBounds, rest: GrammarState): GrammarState {
  const inside = (length: number): GrammarState => ({
    ending: `${"a".repeat(Math.max(0, min - length))}"${rest.ending}`,
    textRoom: max - length,
    next(symbol) {
      if (symbol === QUOTE) return length >= min ? rest : undefined;
      if (length >= max || symbol < 0x20) return undefined;
      if (symbol < 0x80 && symbol !== BACKSLASH) return inside(length + 1);
      const ways = CONTINUATIONS[symbol];
      if (!ways?.length) return undefined;
      const after = inside(length + 1);
      return either(ways.map((places) => places.reduceRight((state, bytes) => anyByteOf(bytes, state), after)));
    },
  });
  return literal('"', inside(0));
}

function anyByteOf(bytes: string, rest: GrammarState): GrammarState {
  return {
    ending: bytes[0] + rest.ending,
    next: (symbol) => (bytes.includes(String.fromCharCode(symbol)) ? rest : undefined),
  };
}
