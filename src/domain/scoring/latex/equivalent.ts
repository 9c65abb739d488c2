import { MAX_ANSWER_LENGTH } from "../extraction/answer-markers.ts";
import { asciiNumerals } from "../extraction/numbers.ts";
import { type ComplexNumber, divide, ratio, same } from "./complex-number.ts";
import { evaluate } from "./evaluate.ts";
import { type NormalizedLatex, normalizeLatex } from "./normalize.ts";
import { type AnswerStructure, isLabel, parseStructure } from "./structure.ts";
import { type AmountWithUnit, LETTER_UNIT, sameUnit } from "./units.ts";

interface EquivalenceOptions {
  /** Whether to reject an answer that has the right value but is not simplified. */
  readonly simplified: boolean;
  /** The words that the answer or the target wrote in `\text{}`. */
  readonly words: readonly string[];
  /** Whether one side may omit a suffix such as °. False if a unit takes its place, because 30 radians is not 30°. */
  readonly suffixIsOptional: boolean;
}

/** Expressions that agree at this many arbitrary points are taken to be the same function. */
const POINTS = [0, 1, 2, 3, 4, 5];
/** A percent sign, a degree sign or a number's base, which either side may leave out. */
const SUFFIX = /(?:[%°]|(?<=\d)_\{?\d+\}?)$/;
const INTEGER = /^[-+]?\d+(?:\.0+)?$/;
const NUMERAL = /^[-+]?[\d.]+(?:e-?\d+|\*10\^\{?-?\d+\}?)?$/;
const FRACTION = /^-?(?:\\frac\{-?(\d+)\}\{-?(\d+)\}|(\d+)\/(\d+))$/;
/** A number, a space and a letter, as in "5 m" or "9.8 m/s^2". */
const LETTER_QUANTITY = new RegExp(
  String.raw`^((?:\w ?= ?)?(?:-?[\d.,/]+|\$-?[\d.,/]+\$)) (${LETTER_UNIT}(?:/[a-z]+)?(?:\^\{?\d\}?)?)\.?$`,
);

/** Whether an answer is mathematically equivalent to the target. Both may be LaTeX or plain-text maths. */
export function equivalent(
  given: string,
  target: string,
  { simplified }: Pick<EquivalenceOptions, "simplified">,
): boolean {
  if (Math.max(given.length, target.length) > MAX_ANSWER_LENGTH) return given.trim() === target.trim();
  return interpretations(given).some((a) => interpretations(target).some((b) => sameAnswer(a, b, simplified)));
}

/** The possible meanings of an answer. For example, "5 m" is either five metres or five times m. */
function interpretations(answer: string): NormalizedLatex[] {
  const [, amount, unit] = LETTER_QUANTITY.exec(asciiNumerals(answer).trim()) ?? [];
  return (unit ? [answer, `${amount}\\text{ ${unit.replace(/[{}]/g, "")}}`] : [answer]).map(normalizeLatex);
}

function sameAnswer(a: NormalizedLatex, b: NormalizedLatex, simplified: boolean): boolean {
  const suffixIsOptional = [a, b].every(({ text, quantities }) => quantities.length === 0 || /[%°]/.test(text));
  const rules = { simplified, words: [...a.words, ...b.words], suffixIsOptional };
  return (
    sameStructure(parseStructure(a.text), parseStructure(b.text), rules) && sameUnits(a.quantities, b.quantities, rules)
  );
}

/** An answer may omit a unit but not change it. If there are several units, each must keep its amount. */
function sameUnits(
  given: readonly AmountWithUnit[],
  target: readonly AmountWithUnit[],
  rules: EquivalenceOptions,
): boolean {
  const [first] = target;
  if (!first) return true;
  const several = target.some(({ unit }) => !sameUnit(unit, first.unit));
  return given.every(({ amount, unit }) =>
    target.some((other) => sameUnit(unit, other.unit) && (!several || sameExpression(amount, other.amount, rules))),
  );
}

function sameStructure(given: AnswerStructure, target: AnswerStructure, rules: EquivalenceOptions): boolean {
  if (given.kind === "equation" && target.kind === "equation") {
    if (given.left === target.left)
      return sameStructure(parseStructure(given.right), parseStructure(target.right), rules);
    return proportional(`${given.left}-(${given.right})`, `${target.left}-(${target.right})`);
  }
  if (given.kind === "equation")
    return isLabel(given.left) && sameStructure(parseStructure(given.right), target, rules);
  if (target.kind === "equation")
    return isLabel(target.left) && sameStructure(given, parseStructure(target.right), rules);
  if (given.kind === "expression" || target.kind === "expression") {
    return (
      given.kind === "expression" && target.kind === "expression" && sameExpression(given.text, target.text, rules)
    );
  }
  // "x < 2 or x > 3" is a list of intervals, and means their union.
  const comparable = given.form === target.form || (given.kind === "unordered" && given.items.every(isOrdered));
  if (given.kind !== target.kind || !comparable || given.items.length !== target.items.length) return false;
  const unmatched = [...target.items];
  return given.items.every((item) => {
    const candidates = given.kind === "ordered" ? unmatched.slice(0, 1) : unmatched;
    const at = candidates.findIndex((candidate) => sameStructure(item, candidate, rules));
    return at >= 0 && unmatched.splice(at, 1).length > 0;
  });
}

const isOrdered = ({ kind }: AnswerStructure): boolean => kind === "ordered";

function sameExpression(given: string, target: string, rules: EquivalenceOptions): boolean {
  if (canonicalText(given) === canonicalText(target)) return true;
  // Words are not evaluated, because "east" and "seat" would be equal as products of their letters.
  if (/^[\p{L} ]{4,}$|^\p{Lu}{3}$/u.test(target) && !/^(?:sin|cos|tan|log)/.test(target)) return false;
  if (rules.words.includes(given) || rules.words.includes(target)) return false;
  const [bareGiven, bareTarget] = [given.replace(SUFFIX, "").trim(), target.replace(SUFFIX, "").trim()];
  const oneSuffix = (bareGiven === given) !== (bareTarget === target);
  if (oneSuffix && rules.suffixIsOptional && sameExpression(bareGiven, bareTarget, rules)) return true;
  if (rules.simplified && isUnsimplified(canonicalText(bareGiven), canonicalText(oneSuffix ? target : bareTarget)))
    return false;
  return POINTS.every((point) => {
    const [a, b] = [valueAt(given, point), valueAt(target, point)];
    return a !== null && b !== null && same(a, b);
  });
}

/** Removes spaces, subscript braces and a leading plus. A single word or choice letter is also put in lower case. */
function canonicalText(text: string): string {
  const compact = text.replace(/(?<!\d) | (?!\d)|^\+/g, "").replace(/_\{(\w+)\}/g, "_$1");
  return /^\(?(\p{L}+)\)?$/u.exec(compact)?.[1]?.toLowerCase() ?? compact;
}

/** Whether an answer is less simplified than the target, so that restating the problem does not count as solving it. */
function isUnsimplified(given: string, target: string): boolean {
  if (INTEGER.test(target)) return !NUMERAL.test(given.replace(/^[({](.*)[)}]$/, "$1"));
  return reducible(given) && !reducible(target);
}

function reducible(text: string): boolean {
  const braced = text.replace(/\\frac(\d)/, "\\frac{$1}").replace(/\}(\d)$/, "}{$1}");
  let [a, b] = FRACTION.exec(braced)?.slice(1).filter(Boolean).map(BigInt) ?? [];
  if (a === undefined || b === undefined) return false;
  while (b !== 0n) [a, b] = [b, a % b] as [bigint, bigint];
  return a > 1n;
}

/** Whether one expression is a constant multiple of the other, which makes "given = 0" and "target = 0" equivalent. */
function proportional(given: string, target: string): boolean {
  const factors = POINTS.map((point) => {
    const [a, b] = [valueAt(given, point), valueAt(target, point)];
    return a && b && divide(a, b);
  });
  const [first] = factors;
  return !!first && !same(first, ratio(0n)) && factors.every((factor) => factor !== null && same(factor, first));
}

/**
 * Evaluates an expression at a test point. Each variable gets its own rational value, of magnitude 0.5 to 2.5. The
 * signs vary between points, which distinguishes |x| from x.
 */
function valueAt(expression: string, point: number): ComplexNumber | null {
  return evaluate(expression, (name) => {
    let hash = 0x811c9dc5;
    for (const character of `${name}@${point}.`)
      hash = Math.imul(hash ^ (character.codePointAt(0) ?? 0), 0x9e3779b1) >>> 1;
    const negative = point === 1 || (point > 1 && ((name.codePointAt(0) ?? 0) >> (point - 2)) % 2 === 1);
    return ratio(BigInt((negative ? -1 : 1) * (5003 + (hash % 20_011))), 10_007n);
  });
}
