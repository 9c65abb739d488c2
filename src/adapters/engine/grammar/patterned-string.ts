import { getOrCreate } from "../../../domain/collections.ts";
import type { LengthBounds } from "./json-string.ts";
import { type GrammarState, literal } from "./state.ts";
import type { StringPattern } from "./string-pattern.ts";

/** How the later part of a character is written: as the trailing bytes of UTF-8, or as the digits of a `\u` escape. */
interface Digits {
  readonly radix: number;
  /** A symbol's value, or -1 if it is no digit. */
  read(symbol: number): number;
  write(value: number): string;
}

const TRAILING_BYTES: Digits = {
  radix: 64,
  read: (symbol) => (symbol >= 0x80 && symbol < 0xc0 ? symbol - 0x80 : -1),
  write: (value) => String.fromCharCode(0x80 + value),
};
const HEX_DIGITS: Digits = {
  radix: 16,
  read: (symbol) => "0123456789abcdef".indexOf(String.fromCharCode(symbol).toLowerCase()),
  write: (value) => value.toString(16),
};
/** The lowest code point that UTF-8 writes with each number of trailing bytes. */
const LOWEST_WITH_TRAILING = [0, 0x80, 0x800, 0x10000];
const SHORT_ESCAPES = new Map(Array.from('"\\/bfnrt', (c) => [c.charCodeAt(0), JSON.parse(`"\\${c}"`).charCodeAt(0)]));
const [QUOTE, BACKSLASH, LETTER_U] = [0x22, 0x5c, 0x75];

/** A JSON string that matches a pattern. A character beyond U+FFFF cannot be written as a pair of escapes. */
export function patternedString({ min, max }: LengthBounds, pattern: StringPattern, rest: GrammarState): GrammarState {
  // Listing the allowed tokens reads the whole vocabulary, so states and their moves are made only once.
  const states = new Map<string, GrammarState>();
  function inside(state: number, written: number): GrammarState {
    const length = max === Infinity ? Math.min(written, min) : written;
    return getOrCreate(states, `${state} ${length}`, () => withKnownMoves(stateAt(state, length)));
  }

  function stateAt(state: number, length: number): GrammarState {
    const canFinish = (next: number): boolean => {
      const completion = pattern.completion(next, min - length - 1);
      return completion !== undefined && length + 1 + completion.length <= max;
    };

    /** The state at which a character is known to be `base` plus a number of `count` digits, and at least `lowest`. */
    function character(base: number, count = 0, digits = HEX_DIGITS, lowest = 0): GrammarState | undefined {
      const { radix } = digits;
      const move = pattern.firstMove(state, [Math.max(base, lowest), base + radix ** count - 1], canFinish);
      if (!move) return undefined;
      if (count === 0) return inside(move.next, length + 1);
      const place = radix ** (count - 1);
      const afterDigit = (digit: number): GrammarState | undefined =>
        digit < 0 ? undefined : character(base + digit * place, count - 1, digits, lowest);
      return {
        get ending() {
          const digit = Math.floor((move.character - base) / place);
          return digits.write(digit) + afterDigit(digit)!.ending;
        },
        next: (symbol) => afterDigit(digits.read(symbol)),
      };
    }

    function afterBackslash(): GrammarState | undefined {
      const digits = character(0, 4);
      const next = (symbol: number): GrammarState | undefined =>
        symbol === LETTER_U ? digits : SHORT_ESCAPES.has(symbol) ? character(SHORT_ESCAPES.get(symbol)) : undefined;
      return digits && { ending: `u${digits.ending}`, next };
    }

    return {
      ending: `${pattern.completion(state, min - length)!.symbols}"${rest.ending}`,
      // The text is in a string, so markers are banned, but no token is allowed by its length alone.
      textRoom: 0,
      next(symbol) {
        if (symbol === QUOTE) return length >= min && pattern.accepts(state) ? rest : undefined;
        if (symbol === BACKSLASH) return afterBackslash();
        if (symbol < 0x80) return symbol < 0x20 ? undefined : character(symbol);
        if (symbol < 0xc0 || symbol >= 0xf8) return undefined;
        const count = symbol < 0xe0 ? 1 : symbol < 0xf0 ? 2 : 3;
        const base = (symbol & (0x3f >> count)) << (6 * count);
        return character(base, count, TRAILING_BYTES, LOWEST_WITH_TRAILING[count]);
      },
    };
  }
  return literal('"', inside(0, 0));
}

function withKnownMoves(state: GrammarState): GrammarState {
  const moves = new Map<number, GrammarState | undefined>();
  return {
    ...state,
    next(symbol) {
      if (!moves.has(symbol)) moves.set(symbol, state.next(symbol));
      return moves.get(symbol);
    },
  };
}
