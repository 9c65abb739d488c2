import { z } from "zod";
import { markedAnswers } from "../extraction/answer-markers.ts";
import { concludingText } from "../extraction/concluding-text.ts";
import { lastQuestion, trimInventedQuestions } from "../extraction/invented-questions.ts";
import { withoutNegatedNumbers } from "../extraction/negation.ts";
import { type NumberMatch, normalizeNumbers, numbersIn, type ParsedNumber } from "../extraction/numbers.ts";
import { typedUnit } from "../latex/units.ts";
import { defineScorer, scorerOptions } from "./scorer.ts";

const options = scorerOptions("numeric", {
  tolerance: z.number().min(0).default(0).describe("The largest difference that is still right"),
  relative_tolerance: z.number().min(0).default(0).describe("The tolerance as a share of the target: 0.01 is 1%"),
});

export const numeric = defineScorer({
  options,
  needsTarget: () => true,
  create:
    (tolerances) =>
    ({ input, output, targets }) => {
      const wanted = targets.flatMap((target) => finalNumber(target) ?? []);
      if (wanted.length === 0) return { value: null, reason: "The target gives no single number." };
      const question = lastQuestion(input);
      const given = finalNumber(trimInventedQuestions(output, question), question);
      if (!given) return { value: 0, extracted: null, reason: "The reply gives no single number." };
      return { value: Number(wanted.some((target) => agree(given, target, tolerances))), extracted: given.text };
    },
});

function agree(given: ParsedNumber, target: ParsedNumber, tolerances: z.output<typeof options>): boolean {
  const allowed = Math.max(tolerances.tolerance, tolerances.relative_tolerance * Math.abs(target.value));
  if (allowed === 0 && Math.abs(target.value) > 1e14) return given.text === target.text;
  // Allow for floating-point error: in doubles, 1.1 - 1 is slightly more than 0.1.
  const rounding = 4 * Number.EPSILON * Math.abs(target.value);
  const readings = [given.value];
  if (given.percent !== target.percent) readings.push(given.percent ? given.value / 100 : given.value * 100);
  return readings.some((value) => Math.abs(value - target.value) <= allowed + rounding);
}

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
function finalNumber(written: string, question = ""): ParsedNumber | null {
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
