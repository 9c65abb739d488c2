import { getOrCreate } from "../../collections.ts";
import type { Steps } from "./steps.ts";
import { type Scalar, tally } from "./targets.ts";
import { CONVERSIONS, type Conversion, spansOfValue } from "./values.ts";
import { type SplitText, splitText, textOfSpan } from "./words.ts";

export interface TargetRow {
  readonly text: string;
  readonly target: object;
}

/** How one field's values relate to their texts. */
export interface Survey {
  /** Undefined if the values are neither in the texts nor from a closed set. */
  readonly method: "tag" | "classify" | undefined;
  readonly conversion: Conversion;
  /** The number of values in the rows, and the share of them that the method can give. */
  readonly count: number;
  readonly share: number;
  /** Frequent values that a text may imply without stating, as "two" does 2. It is empty if that is rare. */
  readonly implied: ReadonlySet<Scalar>;
}

interface Searched {
  readonly value: Scalar;
  /** The conversions that give the value from some span of its text. */
  readonly conversions: readonly Conversion[];
  /** Whether the text also holds a value that belongs to another row. */
  readonly holdsOther: boolean;
}

const MAX_LABELS = 500;
const MAX_SEARCHES = 1000;
const CONVERSION_NAMES = Object.keys(CONVERSIONS) as Conversion[];

export class ValueSurveyor {
  private readonly splitTexts = new Map<TargetRow, SplitText>();

  /** For each field it searches texts of about `searchLimit` characters in all. Pass the rows in random order. */
  constructor(
    private readonly rows: readonly TargetRow[],
    private readonly searchLimit: number,
  ) {}

  *survey(valuesOf: (target: object) => Scalar[]): Steps<Survey> {
    const values = this.rows.flatMap(({ target }) => valuesOf(target));
    const searched = yield* this.search(valuesOf, values);
    const shareOf = (some: readonly unknown[]): number => some.length / Math.max(1, searched.length);
    // Of conversions that do equally well, the first is the plainest.
    const { conversion, inText } = CONVERSION_NAMES.map((name) => ({
      conversion: name,
      inText: shareOf(searched.filter(({ conversions }) => conversions.includes(name))),
    })).reduce((a, b) => (b.inText > a.inText ? b : a));

    const counts = tally(values);
    const frequent = new Set(counts.slice(0, MAX_LABELS).flatMap(([value, count]) => (count >= 3 ? [value] : [])));
    const unstated = searched.filter((one) => !one.conversions.includes(conversion) && frequent.has(one.value));
    const implied = new Set(shareOf(unstated) >= 0.05 ? unstated.map(({ value }) => value) : []);
    // Good and Turing's estimate of the share of new rows whose value is among these.
    const known = 1 - counts.filter(([, count]) => count === 1).length / Math.max(1, values.length);
    const isClosed = known >= 0.7 && counts.length <= MAX_LABELS && 2 * counts.length <= values.length;
    const survey = { conversion, count: values.length, implied };
    // A long text holds a small number or a common word by chance, as is shown by its holding other rows' values too.
    const byChance = shareOf(searched.filter(({ holdsOther }) => holdsOther));
    if (isClosed && inText - byChance < 0.4) return { ...survey, method: "classify", share: known };
    return { ...survey, method: inText >= 0.25 ? "tag" : undefined, share: inText + shareOf(unstated) };
  }

  private *search(valuesOf: (target: object) => Scalar[], all: readonly Scalar[]): Steps<Searched[]> {
    const searched: Searched[] = [];
    let characters = 0;
    for (const row of this.rows) {
      if (searched.length >= MAX_SEARCHES || (searched.length >= 10 && characters > this.searchLimit)) break;
      const own = valuesOf(row.target);
      for (const value of own.slice(0, 3)) {
        const source = getOrCreate(this.splitTexts, row, () => splitText(row.text));
        const texts = [...new Set(spansOfValue(source, value).map((span) => textOfSpan(source, span)))];
        const conversions = CONVERSION_NAMES.filter((name) => texts.some((text) => CONVERSIONS[name](text) === value));
        const other = all.slice(searched.length, searched.length + 30).find((one) => !own.includes(one));
        searched.push({ value, conversions, holdsOther: spansOfValue(source, other).length > 0 });
        characters += row.text.length;
        yield;
      }
    }
    return searched;
  }
}
