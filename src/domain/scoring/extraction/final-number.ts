import { typedUnit } from "../latex/units.ts";
import { markedAnswers } from "./answer-markers.ts";
import { concludingText } from "./concluding-text.ts";
import { withoutNegatedNumbers } from "./negation.ts";
import { type NumberMatch, normalizeNumbers, numbersIn, type ParsedNumber } from "./numbers.ts";

/** Matches a leading calculation or variable, up to the equals sign before its result. */
const LEADING_CALCULATION = /^(?:[^=≈\p{L}]|π|\b\p{L}\b)*[=≈]/u;
/** Matches further calculations, including those with units, such as "4 eggs + 5 eggs =". */
const SUMS = /^(?: ?\(?-?[\d.]+%?(?: \p{L}+)?(?: ?[-+×*÷x] ?| \/ )\(?\d[^=≈]*[=≈])+/u;
const LEAD_IN = /^(?:[\s"'([~:]|about|approximately|around|roughly|exactly)*/i;

/** Text before or after a number which shows that the number is only part of a value: √3, 4π, 2x or 5M. */
const PART_BEFORE = /[√π][ (]*(?:\d+[ )]*)?\/? ?$/;
const PART_AFTER = /^ ?[×*/]? ?[√π]|^(?:[KMB]|bn)\b|^[xyn]\b(?! \p{L})/u;

/** Matches the text between two numbers that are offered as alternatives, as in "3 or 4". */
const ALTERNATIVE = /^(?: ?\p{L}+)?,? \(?(?:(?:or|maybe|perhaps|possibly) ){1,2}(?:\p{L} ?= ?)?$/iu;
const RANGE_OR_SUM = /^(?:[-~]| to | ?[+×*÷±] ?)$/;
/** Matches a list separator. It applies only after an answer marker, because "On day 3, 14 are left" is not a list. */
const LIST = /^(?:[,;] ?|,? and | - )(?:\p{L} ?= ?)?$/u;
const MEASURE = new RegExp(`^ ?${typedUnit()}`);

/**
 * Extracts a text's final number: the last one that follows an answer marker, or else the one in its conclusion. Null
 * if there is no number, or if the number is one of several alternatives or part of a longer expression.
 */
export function finalNumber(written: string, question = ""): ParsedNumber | null {
  const text = withoutNegatedNumbers(written);
  const number = markedNumber(text);
  const final = number === undefined ? concludingNumber(text, question) : number;
  const [lastMarked = ""] = markedAnswers(written);
  const [takenBack] = /^not\b/i.test(lastMarked) ? numbersIn(normalizeNumbers(lastMarked)) : [];
  return takenBack?.value === final?.value ? null : final;
}

/** The number after the last marker that has one. Null if that number is ambiguous, and undefined if there is none. */
function markedNumber(text: string): ParsedNumber | null | undefined {
  for (const answer of markedAnswers(text)) {
    const plain = normalizeNumbers(answer).replace(LEADING_CALCULATION, "").replace(SUMS, "").replace(LEAD_IN, "");
    const [first, next] = numbersIn(plain);
    if (first?.start !== 0) continue;
    const several = next && (areJoined(plain, first, next) || LIST.test(plain.slice(first.end, next.start)));
    return several || isPartOfExpression(plain, first) ? null : first;
  }
  return undefined;
}

function concludingNumber(text: string, question: string): ParsedNumber | null {
  // The conclusion may be only a bold number, so that number's surroundings are also checked in the whole text.
  const endings = [concludingText(text, question), text].map(normalizeNumbers).map((plain) => {
    const [last, previous] = numbersIn(plain, -2).reverse();
    const joined = last && previous && areJoined(plain, previous, last);
    return { last, refused: joined ? [last, previous] : last && isPartOfExpression(plain, last) ? [last] : [] };
  });
  const number = endings.find(({ last }) => last)?.last;
  const refused = endings.flatMap((ending) => ending.refused);
  return number && !refused.some(({ value }) => value === number.value) ? number : null;
}

function isPartOfExpression(plain: string, { start, end }: NumberMatch): boolean {
  return PART_BEFORE.test(plain.slice(Math.max(0, start - 20), start)) || PART_AFTER.test(plain.slice(end));
}

function areJoined(plain: string, a: NumberMatch, b: NumberMatch): boolean {
  const between = plain.slice(a.end, b.start);
  const before = plain.slice(0, a.start);
  if (between === " and ") return /\bbetween $/i.test(before);
  if (between === " to " && /\bfrom $/i.test(before)) return false;
  if (!ALTERNATIVE.test(between)) return RANGE_OR_SUM.test(between);
  // "1/2 or 50%" and "120 minutes or 2 hours" restate one answer, and so are not alternatives.
  const [shareA, shareB] = [a, b].map(({ value, percent }) => (percent ? value / 100 : value));
  const [unitA, unitB] = [a, b].map(({ end }) => MEASURE.exec(plain.slice(end))?.[0].trim().replace(/s$/, ""));
  return shareA !== shareB && !(unitA && unitB && unitA !== unitB);
}
