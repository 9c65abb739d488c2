export interface ParsedNumber {
  readonly value: number;
  readonly percent: boolean;
  /** The number as text, without digit grouping or currency. An integer keeps digits that a double would lose. */
  readonly text: string;
}

const SCALES: Readonly<Record<string, number>> = { hundred: 2, thousand: 3, million: 6, billion: 9, trillion: 12 };

const NUMBER = new RegExp(
  [
    // Skip digits in a name or a unit (H2O, cm^2). The hyphen of a range or a subtraction (10-6) is not a sign.
    String.raw`(?:(?<![\w)%-])(?<sign>-|negative )|(?<![\w^]|\^-|\d[.:]))`,
    // Skip both halves of a time or a ratio.
    String.raw`(?!\d+:\d)`,
    String.raw`(?:(?:(?<whole>\d+) )?(?<top>\d+(?:\.\d+)?) ?/ ?(?<bottom>\d+(?:\.\d+)?)`,
    String.raw`|(?<digits>\d+(?:\.\d+)?|(?<!\.)\.\d+)(?:(?:e| ?[x×*·] ?10\^)(?<exponent>[-+]?\d+)|\^(?<power>-?\d+))?)`,
    String.raw`(?: (?<scale>${Object.keys(SCALES).join("|")})\b)?(?<percent> ?%| per ?cent\b)?`,
  ].join(""),
  "gi",
);
const GROUPED = /(?<![\d.]|\d,)[1-9]\d{0,2}(?:(?:,\d\d){0,6},\d{3}|(?:[,'’ \u00a0\u2009\u202f]\d{3}){1,20})(?!,?\d)/g;
/** Matches a decimal comma, as in 3,5, 0,125 or 1.450,50, unless the comma could group thousands, as in 1,125. */
const DECIMAL_COMMA =
  /(?<![\d.]|\d,)(?![1-9]\d{0,2},\d{3}(?!\d))(\d{1,3}(?:[. \u00a0\u202f]\d{3}){1,20}|\d+),(\d+)(?![,.]?\d)/g;

export interface NumberMatch extends ParsedNumber {
  readonly start: number;
  readonly end: number;
}

/** Parses the numbers in the output of `normalizeNumbers`. `from` slices the list, and may be negative. */
export function numbersIn(plain: string, from = 0): NumberMatch[] {
  const matches = Array.from(plain.matchAll(NUMBER)).slice(from);
  return matches.map((match) => ({ ...parseNumber(match), start: match.index, end: match.index + match[0].length }));
}

/** The runs of digits in a text, which are used to tell whether one text repeats the numbers of another. */
export function digitRunsIn(text: string): string[] {
  return text.match(/\d+(?:[.,]\d+){0,6}/g) ?? [];
}

/** Converts typographic digits, signs and fractions to ASCII: −1½ becomes -1 1/2, and 10⁻³ becomes 10^{-3}. */
export function asciiNumerals(text: string): string {
  return text
    .replace(/[⁻⁰¹²³⁴-⁹]+/g, (power) => `^{${power.normalize("NFKC")}}`)
    .replace(/(\d?)([¼-¾⅐-⅞])/g, (_, whole: string, part: string) => `${whole && `${whole} `}${part.normalize("NFKC")}`)
    .replace(/[！-～]/g, (wide) => wide.normalize("NFKC"))
    .replace(/[−‐‑‒–﹣]/g, "-")
    .replaceAll("⁄", "/");
}

/** Removes LaTeX, Markdown, currency signs and digit grouping from the numbers in a text. */
export function normalizeNumbers(text: string): string {
  return asciiNumerals(text)
    .replace(/\{,\}|,\\! ?|(?<=\d)\\,(?=\d{3})/g, ",")
    .replace(/\b(?:USD|EUR|GBP|INR|Rs\.?)(?=\d)/g, "")
    .replace(DECIMAL_COMMA, (_, whole: string, places: string) => `${whole.replace(/\D/g, "")}.${places}`)
    .replace(GROUPED, (digits) => digits.replace(/\D/g, ""))
    .replace(/(\d?) ?\\[dt]?frac ?(?:\{(-?[\d.]+)\}|(\d)) ?(?:\{([\d.]+)\}|(\d))/g, (all, whole, a, b, c, d) => {
      const gap = whole || all.startsWith(" ") ? " " : "";
      return `${whole}${gap}${a ?? b}/${c ?? d}`;
    })
    .replace(/\^\{([-+]?\d+)\}/g, "^$1")
    .replace(/\\(?:times|cdot)/g, "×")
    .replace(/\\approx/g, "≈")
    .replace(/\\?sqrt/g, "√")
    .replace(/\\pi(?![a-z])|(?<![a-z])pi\b/g, "π")
    .replace(/(?<=\d)k\b/g, " thousand")
    .replace(/\\?\p{Sc}|\*\*|\\(?=%)/gu, "")
    .replace(/\\[a-z]+|\\.|[{}`]|(?<![a-z\d])_|(?<!\d)\*|\s/gi, (found) => (/[\r\n]/.test(found) ? found : " "))
    .replace(/ {2,}/g, " ");
}

function parseNumber({ groups = {} }: RegExpExecArray): ParsedNumber {
  const { sign, whole = "0", top, bottom, digits, exponent = "0", power, scale = "", percent } = groups;
  const shift = Number(exponent) + (SCALES[scale.toLowerCase()] ?? 0);
  const size = digits
    ? Number(`${digits}e${shift}`) ** Number(power ?? 1)
    : (Number(whole) + Number(top) / Number(bottom)) * 10 ** shift;
  const integer = shift === 0 && !power ? /^0*([1-9]\d*)(?:\.0+)?$/.exec(digits ?? "")?.[1] : undefined;
  const minus = sign !== undefined && size !== 0;
  return {
    value: minus ? -size : size,
    percent: percent !== undefined,
    text: `${minus ? "-" : ""}${integer ?? size}${percent ? "%" : ""}`,
  };
}
