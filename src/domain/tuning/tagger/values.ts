import { getOrCreate } from "../../collections.ts";
import { type Span, type SplitText, textOfSpan, withoutOverlaps, wordsOf } from "./words.ts";

const oneLine = (text: string): string => text.replace(/\s+/g, " ");

function readNumber(text: string, pattern: RegExp, point: string): number | undefined {
  const plain = text.normalize("NFKC").replace("−", "-");
  if (!pattern.test(plain)) return undefined;
  const number = Number(plain.replace(/[^-\d]/g, (mark) => (mark === point ? "." : "")));
  return Number.isFinite(number) ? number : undefined;
}

/** The ways in which a span's text becomes a field's value. Each gives undefined for a text that it cannot read. */
export const CONVERSIONS = {
  verbatim: (text: string) => text,
  one_line: oneLine,
  lower_case: (text: string) => oneLine(text).toLowerCase(),
  upper_case: (text: string) => oneLine(text).toUpperCase(),
  title_case: (text: string) =>
    oneLine(text)
      .toLowerCase()
      .replace(/(?<![\p{L}\p{M}])\p{L}/gu, (letter) => letter.toUpperCase()),
  decimal_point: (text: string) => readNumber(text, /^-?(?:(?:\d+|\d{1,3}(?:[,' ]\d{3})+)(?:\.\d+)?|\.\d+)$/, "."),
  decimal_comma: (text: string) => readNumber(text, /^-?(?:\d+|\d{1,3}(?:[.' ]\d{3})+)(?:,\d+)?$/, ","),
} as const satisfies Record<string, (text: string) => string | number | undefined>;

export type Conversion = keyof typeof CONVERSIONS;

/** Enough for `-1,234,567,890.12`. */
const MAX_NUMBER_WORDS = 10;
const numbersByText = new WeakMap<SplitText, Map<number, Span[]>>();

/** Finds the spans that may state a value: those with its words in any case, or with its number in any notation. */
export function spansOfValue(source: SplitText, value: unknown): Span[] {
  if (typeof value === "number") return getOrCreate(numbersByText, source, () => numbersIn(source)).get(value) ?? [];
  if (typeof value !== "string") return [];
  const wanted = wordsOf(value).map((word) => word.toLowerCase());
  const spans: Span[] = [];
  for (let first = 0; wanted.length > 0 && first + wanted.length <= source.words.length; first++) {
    if (wanted.every((word, offset) => source.words[first + offset]?.lower === word))
      spans.push({ first, last: first + wanted.length - 1 });
  }
  return spans;
}

function numbersIn(source: SplitText): Map<number, Span[]> {
  const numbers = new Map<number, Span[]>();
  for (const [last, word] of source.words.entries()) {
    if (!/\p{Nd}/u.test(word.text)) continue;
    for (let first = last; first >= 0 && last - first < MAX_NUMBER_WORDS; first--) {
      const text = textOfSpan(source, { first, last });
      if (/\p{L}/u.test(text)) break;
      for (const number of new Set([CONVERSIONS.decimal_point(text), CONVERSIONS.decimal_comma(text)])) {
        if (number !== undefined) getOrCreate(numbers, number, () => []).push({ first, last });
      }
    }
  }
  return numbers;
}

/** The spans that a field should learn to tag for these values, or undefined if the text does not tell. */
export function spansToTag(
  source: SplitText,
  values: readonly unknown[],
  { conversion, isList }: { readonly conversion: Conversion; readonly isList: boolean },
): Span[] | undefined {
  const spans = [...new Set(values)].flatMap((value) => {
    const found = spansOfValue(source, value);
    const exact = preferring(found, (span) => CONVERSIONS[conversion](textOfSpan(source, span)) === value);
    // Training chooses among a single value's spans, but a list's are all tagged.
    return isList ? preferring(exact, (span) => !isPartOfNumber(source, span)) : exact;
  });
  if (spans.length === 0) return values.length === 0 ? [] : undefined;
  if (!isList) return spans;
  const longestFirst = spans.sort((a, b) => b.last - b.first - (a.last - a.first));
  return withoutOverlaps(longestFirst, source);
}

function preferring(spans: Span[], isBetter: (span: Span) => boolean): Span[] {
  const better = spans.filter(isBetter);
  return better.length > 0 ? better : spans;
}

/** Whether digits carry on beyond the span, as they do for the `2` in `2.50`. */
function isPartOfNumber({ text, words }: SplitText, { first, last }: Span): boolean {
  const [start = 0, end = 0] = [words[first]?.start, words[last]?.end];
  return /\d[.,:/-]?$/.test(text.slice(Math.max(0, start - 2), start)) || /^[.,:/-]?\d/.test(text.slice(end, end + 2));
}

/** A field whose values are spans of the text. */
export interface TaggedField {
  readonly conversion: Conversion;
  readonly isList: boolean;
  /** Whether every row has a value, so that the likeliest span is written however unlikely it is. */
  readonly isRequired: boolean;
}
