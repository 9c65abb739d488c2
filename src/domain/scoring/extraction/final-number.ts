import { typedUnit } from "../latex/units.ts";
import { markedAnswers } from "./answer-markers.ts";
import { concludingText } from "./concluding-text.ts";
import { withoutNegatedNumbers } from "./negation.ts";
import { type NumberMatch, normalizeNumbers, numbersIn, type ParsedNumber } from "./numbers.ts";

/** A sum or a variable, up to the equals sign that gives its result. */
const LEADING_CALCULATION = /^(?:[^=≈\p{L}]|π|\b\p{L}\b)*[=≈]/u;
/** Further sums, and those with units: "4 eggs + 5 eggs =". */
const SUMS = /^(?: ?\(?-?[\d.]+%?(?: \p{L}+)?(?: ?[-+×*÷x] ?| \/ )\(?\d[^=≈]*[=≈])+/u;
const LEAD_IN = /^(?:[\s"'([~:]|about|approximately|around|roughly|exactly)*/i;

/** Around a number that is only part of a value: √3, 4π, 2x, or 5M, which may be five million. */
const PART_BEFORE = /[√π][ (]*(?:\d+[ )]*)?\/? ?$/;
const PART_AFTER = /^ ?[×*/]? ?[√π]|^(?:[KMB]|bn)\b|^[xyn]\b(?! \p{L})/u;

/** What stands between two numbers of which neither is the answer by itself. */
const ALTERNATIVE = /^(?: ?\p{L}+)?,? \(?(?:(?:or|maybe|perhaps|possibly) ){1,2}(?:\p{L} ?= ?)?$/iu;
const RANGE_OR_SUM = /^(?:[-~]| to | ?[+×*÷±] ?)$/;
/** Only after a marker. In prose, "On day 3, 14 are left" is no list. */
const LIST = /^(?:[,;] ?|,? and | - )(?:\p{L} ?= ?)?$/u;
const MEASURE = new RegExp(`^ ?${typedUnit()}`);

/**
 * The number at the last answer marker that is followed by one, or else the one that the text concludes with. Null if
 * there is none, or if it is one of several on offer or part of a longer expression.
 */
export function finalNumber(written: string, question = ""): ParsedNumber | null {
  const text = withoutNegatedNumbers(written);
  const number = markedNumber(text);
  const final = number === undefined ? concludingNumber(text, question) : number;
  const [lastMarked = ""] = markedAnswers(written);
  const [takenBack] = /^not\b/i.test(lastMarked) ? numbersIn(normalizeNumbers(lastMarked)) : [];
  return takenBack?.value === final?.value ? null : final;
}

/** Undefined if no marker is followed by a number. */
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
  // The conclusion may be one number in bold, so what stands around that is looked for in the whole text too.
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
  // "1/2 or 50%" and "120 minutes or 2 hours" say one thing twice.
  const [shareA, shareB] = [a, b].map(({ value, percent }) => (percent ? value / 100 : value));
  const [unitA, unitB] = [a, b].map(({ end }) => MEASURE.exec(plain.slice(end))?.[0].trim().replace(/s$/, ""));
  return shareA !== shareB && !(unitA && unitB && unitA !== unitB);
}
