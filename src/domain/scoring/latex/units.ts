/** An amount with its unit in canonical form. The unit of "5 sq. metres per hour" is `["m^2", "/h"]`. */
export interface AmountWithUnit {
  readonly amount: string;
  readonly unit: readonly string[];
}

/** Maps each unit's symbol to a pattern for its other spellings. */
const MEASURES = {
  mm: "millimet(?:er|re)s?",
  cm: "centimet(?:er|re)s?",
  m: "met(?:er|re)s?",
  km: "kilomet(?:er|re)s?",
  in: "inch(?:es)?",
  ft: "f(?:oo|ee)t",
  yd: "yards?|yds",
  mi: "miles?",
  mg: "milligrams?",
  g: "grams?",
  kg: "kilo(?:gram)?s?|kgs",
  lb: "lbs",
  pound: "pounds",
  oz: "ounces?",
  ml: "millilit(?:er|re)s?",
  l: "lit(?:er|re)s?",
  gal: "gallons?",
  s: "sec(?:ond)?s?",
  min: "minutes?|mins",
  h: "hours?|hrs?",
  day: "days",
  week: "weeks",
  month: "months",
  year: "years|yrs?",
  rad: "radians?",
  c: "celsius",
  f: "fahrenheit",
  k: "kelvins?",
  n: "newtons?",
  j: "joules?",
  w: "watts?",
  v: "volts?",
};
const SPELLINGS = Object.entries(MEASURES).map(
  ([symbol, names]) => [symbol, new RegExp(`^(?:${symbol}|${names})$`, "i")] as const,
);
const CURRENCIES = { $: "dollar", "€": "euro", "£": "gbp", "¥": "yen", "₹": "rupee", "¢": "cent" };

/** The one-letter unit symbols, each of which could also be a variable. */
export const LETTER_UNIT = "[mgshlLNJWVK]";

/** Unit names in plain text. Single letters and "in" are left out, because there they are variables and a word. */
const NAME = [
  ...Object.values(MEASURES),
  ...Object.keys(MEASURES).filter((symbol) => symbol.length > 1 && symbol !== "in"),
  String.raw`mph|kph|dollars?|euros?|cents?|units?|[apAP]\.?[mM]`,
].join("|");

/** The regex source for a plain-text unit after a number. `others` are extra patterns to accept as unit names. */
export function typedUnit(...others: string[]): string {
  const name = `(?:${[NAME, ...others].join("|")})`;
  return String.raw`(?:(?:square|sq\.?|cubic) )?${name}\b(?:\^\{?\d\}?|[²³]| squared| cubed)?(?:(?: per |/)[a-z]+(?:\^\{?\d\}?)?)?`;
}

export function unitWords(written: string): string[] {
  const words = written
    .replace(/\\[a-z]+|[{}.]/g, "")
    .replace(/\bmph\b/, "mi/h")
    .replace(/\bkph\b/, "km/h")
    .replace(/\b(square|sq|cubic) +(\p{L}+)/gu, (_, power, word) => `${word}^${power === "cubic" ? 3 : 2}`)
    .replace(/ +(squared|cubed)\b/g, (_, power) => `^${power === "cubed" ? 3 : 2}`)
    .replace(/(?:\bper\b|\/) */g, "/")
    .matchAll(/(\/?)(\p{L}+) *(\^\d)?/gu);
  return Array.from(words, ([, per, word = "", power = ""]) => `${per}${canonicalUnit(word)}${power}`);
}

function canonicalUnit(word: string): string {
  const symbol = SPELLINGS.find(([, names]) => names.test(word))?.[0];
  if (symbol) return symbol;
  // Short symbols keep their case, which distinguishes mW from MW.
  return word.length < 3 && !/^[ap]m$/i.test(word) ? word : word.toLowerCase().replace(/e?s$|e$/, "");
}

/** The names of the currencies whose signs are in a text. A pair of dollar signs encloses a formula and is ignored. */
export function currenciesIn(text: string): string[] {
  const signs = text.replace(/(?<!\\)\$((?:\\.|[^$\\])*)\$/g, "$1");
  return Object.entries(CURRENCIES).flatMap(([sign, word]) => (signs.includes(sign) ? canonicalUnit(word) : []));
}

/** Whether two units match. One may add words, as "red apples" does, but not another measure: km is not km/h. */
export function sameUnit(a: readonly string[], b: readonly string[]): boolean {
  // "Pounds" matches both £ and lb, although £ and lb do not match each other.
  const saysPound = [...a, ...b].some((word) => /\bpound\b/.test(word));
  const spell = (unit: readonly string[]): readonly string[] =>
    saysPound ? unit.map((word) => word.replace(/\b(?:lb|gbp)\b/, "pound")) : unit;
  const [short, long] = a.length <= b.length ? [spell(a), spell(b)] : [spell(b), spell(a)];
  const added = long.filter((word) => !short.includes(word));
  return short.every((word) => long.includes(word)) && !(short.some(isMeasure) && added.some(isMeasure));
}

function isMeasure(word: string): boolean {
  return Object.hasOwn(MEASURES, word.replace(/^\/|\^\d$/g, ""));
}
