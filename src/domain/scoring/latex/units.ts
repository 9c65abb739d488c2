/** An amount, and the words of its unit in one spelling: "5 sq. metres per hour" has `m^2` and `/h`. */
export interface Quantity {
  readonly amount: string;
  readonly unit: readonly string[];
}

/** Each measure's symbol, and the other ways to write it. */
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

/** The symbols of one letter. Each may also be a variable. */
export const LETTER_UNIT = "[mgshlLNJWVK]";

/** Outside `\text{}`, a single letter is a variable and "in" is a word. */
const NAME = [
  ...Object.values(MEASURES),
  ...Object.keys(MEASURES).filter((symbol) => symbol.length > 1 && symbol !== "in"),
  String.raw`mph|kph|dollars?|euros?|cents?|units?|[apAP]\.?[mM]`,
].join("|");

/** The pattern of a unit that is typed after a number, given any further names that may stand for one. */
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
  // Case tells mW from MW.
  return word.length < 3 && !/^[ap]m$/i.test(word) ? word : word.toLowerCase().replace(/e?s$|e$/, "");
}

/** The words for the currency signs in a text. Dollar signs that pair up enclose a formula. */
export function currenciesIn(text: string): string[] {
  const signs = text.replace(/(?<!\\)\$((?:\\.|[^$\\])*)\$/g, "$1");
  return Object.entries(CURRENCIES).flatMap(([sign, word]) => (signs.includes(sign) ? canonicalUnit(word) : []));
}

/** One may say more than the other, as "red apples" does, but a measure may not gain another: km is not km/h. */
export function sameUnit(a: readonly string[], b: readonly string[]): boolean {
  // "Pounds" may be money or weight, though £ and lb are not each other.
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
