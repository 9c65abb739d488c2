import { asciiNumerals } from "../extraction/numbers.ts";
import { type AmountWithUnit, currenciesIn, typedUnit, unitWords } from "./units.ts";

const TEXT = String.raw`\\(?:text(?:bf|it|rm|normal)?|mbox|mathrm)\s*\{([^{}]*)\}`;
/** Words after a number that change its value, and so are not units. */
const MULTIPLIER =
  "(?:dozen|hundred|thousand|[mb]illion|trillion|lakh|crore)s?|halves|thirds|(?:four|fif|six|seven|eigh|nin|ten|hundred|thousand)ths";
/** Matches any other plural noun used as a unit, as in "5 apples". */
const PLURAL = `(?!degrees|quarters|${MULTIPLIER}|[a-z]+(?:ths|illions))[a-z]{3,}s`;
const END = String.raw`(?=\s*(?:$|[,)\]]))`;
const TYPESET_UNIT = new RegExp(String.raw`(?<=[^-+\s,(=]\s*)(?:${TEXT}(?:\^\{?\d\}?)?[\s/]*)+${END}`, "g");
const TYPED_UNIT = new RegExp(String.raw`(?<=[\d}i] +)${typedUnit(PLURAL)}\.?${END}`, "g");
const FONT = new RegExp(String.raw`${TEXT}|\\(?:mathbf|boldsymbol|operatorname)\s*\{([^{}]*)\}`, "g");

type RewriteRules = readonly (readonly [RegExp, string])[];

/** Rewrites, applied in order, that leave one spelling for each symbol and remove purely visual LaTeX. */
const SYMBOLS: RewriteRules = [
  [/\\\\(?:\[\w+\])?/g, ";"],
  [/(?<=\d)(?:\{,\}|,\\!\s*|\\,|[\u00a0\u2009\u202f])(?=\d{3}(?!\d))/g, ""],
  [/\\?\p{Sc}|\\[()[\]]|\\(?:left|right|[bB]igg?[lr]?|displaystyle)(?![a-z])|\\!/gu, ""],
  [/\\[,:; ]|\\q?quad|[~\s]+/g, " "],
  [/\.\s*$/, ""],
  [/\\[dtc]frac/g, "\\frac"],
  [/\\[dt]binom/g, "\\binom"],
  [/\\(?:cdot|times|ast)(?![a-z])|[×·⋅]/g, "*"],
  [/\*\*/g, "^"],
  [/\\div(?![a-z])|÷/g, "/"],
  [/\\pm(?![a-z])|\+\/-/g, "±"],
  [/\\mp(?![a-z])/g, "∓"],
  [/\\le(?:q|qslant)?(?![a-z])|<=/g, "≤"],
  [/\\ge(?:q|qslant)?(?![a-z])|>=/g, "≥"],
  [/\\lt(?![a-z])/g, "<"],
  [/\\gt(?![a-z])/g, ">"],
  [/\\infty|\b(?:infinity|inf|oo)\b/g, "∞"],
  [/\\in(?![a-z])/g, "∈"],
  [/\\cup|(?<=[)\]]) ?U ?(?=[([])/g, "∪"],
  [/\\(?:emptyset|varnothing)|∅/g, "\\{\\}"],
  [/\\mathbb\s*\{?R\}?|ℝ/g, "(-∞,∞)"],
  [/\\[lr]?vert/g, "|"],
  [/\\langle|⟨/g, "("],
  [/\\rangle|⟩/g, ")"],
  [/π/g, "\\pi "],
  [/√/g, "\\sqrt "],
  [/\\(begin|end)\{(?:[pb]?matrix|array)\}(?:\{[lcr]+\})?/g, "\\$1"],
  // Move words that affect the value out of \text{}, before the remaining text is treated as units.
  [
    new RegExp(String.raw`\\(?:text|mbox|mathrm)\s*\{\s*(and|or|degrees?|percent|${MULTIPLIER})\b([^{}]*)\}`, "g"),
    " $1 \\text{$2}",
  ],
  [/\\text\{\s*\}/g, ""],
  [/\\mathrm\s*\{([ei])\}/g, "$1"],
];

/** Rewrites that are applied after the units have been removed. */
const SUFFIXES: RewriteRules = [
  [/\^\s*(?:\\circ|\{\s*\\circ\s*\})|\\degree|(?<=[\d}] *)deg(?:rees?)?\b/g, "°"],
  [/\\%|\bpercent\b/g, "%"],
  [/(?<=\d) +hundred\b/g, "*10^2"],
  [/(?<=\d) +thousand\b/g, "*10^3"],
  [/(?<=\d) +million/g, "*10^6"],
  [/(?<=\d) +billion/g, "*10^9"],
  [/(?<=\d) +trillion/g, "*10^{12}"],
  [/,? +(?:and|or) +/g, ", "],
  [/\s+/g, " "],
];

/** Matches thousands separators where a comma cannot separate items: 58,500 is a number, but (12,102) is a pair. */
const GROUPED = /(?<=^-?|= ?-?|(?<!\\)\{)[1-9]\d{0,2}(?:,\d{3})+(?![\d,])/g;

export interface NormalizedLatex {
  /** The answer without its units. */
  readonly text: string;
  readonly quantities: readonly AmountWithUnit[];
  /** The words that were written in `\text{}`, which must not be evaluated as products of variables. */
  readonly words: readonly string[];
}

export function normalizeLatex(latex: string): NormalizedLatex {
  const currencies = currenciesIn(latex);
  const quantities: AmountWithUnit[] = [];
  const takeOut = (text: string, units: RegExp): string => {
    for (const { 0: written, index } of text.matchAll(units)) {
      const before = text.slice(0, index).split(/[,=]/).at(-1) ?? "";
      quantities.push({ amount: before.replace(/^[ ([]+/, "").trim(), unit: [...unitWords(written), ...currencies] });
    }
    return text.replace(units, "");
  };
  const typeset = takeOut(rewrite(asciiNumerals(latex).trim(), SYMBOLS), TYPESET_UNIT);
  const text = rewrite(takeOut(typeset.replace(FONT, "$1$2"), TYPED_UNIT), SUFFIXES)
    .trim()
    .replace(GROUPED, (digits) => digits.replaceAll(",", ""))
    .replace(/^([\d.]+) dozens?$/, (_, count: string) => `${12 * Number(count)}`);
  if (quantities.length === 0 && currencies.length > 0) quantities.push({ amount: text, unit: currencies });
  const words = Array.from(typeset.matchAll(new RegExp(TEXT, "g")), ([, set]) => set?.match(/\p{L}{2,}/gu) ?? []);
  return { text, quantities, words: words.flat() };
}

function rewrite(text: string, rewrites: RewriteRules): string {
  return rewrites.reduce((rewritten, [from, to]) => rewritten.replace(from, to), text);
}
