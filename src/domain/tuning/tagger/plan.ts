import { isRecord } from "../../collections.ts";
import { Pcg64 } from "../../random.ts";
import { ABSENT } from "./decode.ts";
import type { ItemEntries, Template } from "./reply.ts";
import { finish, type Steps } from "./steps.ts";
import { type Survey, type TargetRow, ValueSurveyor } from "./survey.ts";
import { asList, countScalars, isScalar, keysInOrder, type Scalar, tally, usualEmpty, valueAt } from "./targets.ts";
import type { TaggedField } from "./values.ts";

/** Gives the values that a target has in one place. There are several only below a list of objects. */
type Select = (target: object) => readonly unknown[];

const MAX_TAGGED_FIELDS = 128;
const MAX_CLASSIFIED_FIELDS = 32;
const MAX_VARIANTS = 32;
/** Objects whose keys are data, not names, could have any number of parts. Those past this are left out. */
const MAX_PARTS = 400;
const MAX_DEPTH = 8;

/** Decides from a sample of rows how each field is predicted: by tagging, by a classifier, or as a constant. */
export class FieldPlan {
  /** A field with a fallback also has a classifier, for the values that its texts only imply. */
  readonly tagged: (TaggedField & { valuesOf(target: object): Scalar[]; hasFallback?: boolean })[] = [];
  readonly classified: { readonly multiLabel: boolean; labelsOf(target: object): string[] }[] = [];
  /** An estimate of how many of the sample's scalars a perfect tagger would get right. */
  covered = 0;
  private parts = 0;
  private readonly surveyor: ValueSurveyor;

  /** To learn whether a field's values are in the texts, it searches about `searchLimit` characters. */
  constructor(
    private readonly rows: readonly TargetRow[],
    searchLimit: number,
  ) {
    this.surveyor = new ValueSurveyor(rows, searchLimit);
  }

  /** Plans the whole target, or a part. */
  *template(select: Select = (target) => [target], depth = 0): Steps<Template> {
    if (++this.parts > MAX_PARTS) return { kind: "constant" };
    yield;
    const values = this.rows.flatMap(({ target }) => select(target));
    const filled = values.filter((value) => countScalars(value) > 0);
    const mostly = (test: (value: unknown) => boolean): boolean => 2 * filled.filter(test).length > filled.length;
    if (filled.length === 0 || depth > MAX_DEPTH) return { kind: "constant", json: usualEmpty(values) };
    if (mostly(isRecord)) {
      const entries: [string, Template][] = [];
      for (const key of keysInOrder(values.filter(isRecord)))
        entries.push([key, yield* this.template(below(select, key), depth + 1)]);
      return { kind: "object", entries, empty: usualEmpty(values, "{}") };
    }
    const isList = mostly(Array.isArray);
    const empty = usualEmpty(values, isList ? "[]" : undefined);
    const repeats = filled.some((list) => Array.isArray(list) && (tally(list.map(toJson))[0]?.[1] ?? 0) > 1);
    if (isList && mostly((list) => asList(list).some(isRecord))) {
      const variants = yield* this.variants((target) => select(target).flatMap(asList).filter(isRecord));
      return { kind: "items", variants, repeats, empty };
    }

    const valuesOf = (target: object): Scalar[] => select(target).flatMap(asList).filter(isScalar);
    const { method, conversion, count, share, implied } = yield* this.surveyor.survey(valuesOf);
    if (method === "tag" && this.tagged.length < MAX_TAGGED_FIELDS) {
      this.covered += share * count;
      const labelsOf = (target: object): string[] => {
        const [value] = valuesOf(target);
        return [value !== undefined && implied.has(value) ? JSON.stringify(value) : ABSENT];
      };
      const hasFallback = !isList && implied.size > 0 && this.classified.length < MAX_CLASSIFIED_FIELDS;
      const isRequired = filled.length === values.length;
      const field = this.tagged.push({ conversion, isList, isRequired, valuesOf, hasFallback }) - 1;
      if (isList) return { kind: "spans", field, repeats, empty };
      if (!hasFallback) return { kind: "span", field, empty };
      return { kind: "span", field, empty, classifier: this.classified.push({ multiLabel: false, labelsOf }) - 1 };
    }
    const [[usual, usualCount], ...others] = tally(values.map(toJson)) as [[string | undefined, number]];
    if (method === "classify" && others.length > 0 && this.classified.length < MAX_CLASSIFIED_FIELDS) {
      this.covered += share * count;
      const labelsOf = (target: object): string[] =>
        isList
          ? [...new Set(valuesOf(target).map((value) => JSON.stringify(value)))]
          : [toJson(valuesOf(target)[0]) ?? ABSENT];
      const classifier = this.classified.push({ multiLabel: isList, labelsOf }) - 1;
      return isList ? { kind: "labels", classifier, empty } : { kind: "label", classifier, empty };
    }
    if (others.length === 0) this.covered += count;
    return { kind: "constant", json: 2 * usualCount > values.length ? usual : usualEmpty(values, "null") };
  }

  /** Plans a list of objects. Its keys with labels, such as an entity's type, divide the items into variants. */
  private *variants(select: Select): Steps<ItemEntries[]> {
    const items = this.rows.flatMap(({ target }) => select(target)).filter(isRecord);
    const keys: (Survey & { key: string })[] = [];
    for (const key of keysInOrder(items))
      keys.push({ key, ...(yield* this.surveyor.survey((target) => below(select, key)(target).filter(isScalar))) });
    const labelKeys = keys.filter(({ method }) => method === "classify");
    const taggedKeys = keys.filter(({ method }) => method === "tag");
    const variantOf = (item: unknown): string => JSON.stringify(labelKeys.map(({ key }) => valueAt(item, key)));
    const variants: ItemEntries[] = [];
    for (const [variant] of tally(items.map(variantOf)).slice(0, MAX_VARIANTS)) {
      if (taggedKeys.length === 0 || this.tagged.length + taggedKeys.length > MAX_TAGGED_FIELDS) break;
      const selectVariant: Select = (target) => select(target).filter((item) => variantOf(item) === variant);
      const members = items.filter((item) => variantOf(item) === variant);
      const entries = keys.map(({ key, method, conversion, share }): ItemEntries[number] => {
        const values = members.map((item) => valueAt(item, key));
        if (method) this.covered += share * values.filter(isScalar).length;
        if (method !== "tag") return [key, { kind: "constant", json: method ? toJson(values[0]) : usualEmpty(values) }];
        const valuesOf = (target: object): Scalar[] => below(selectVariant, key)(target).filter(isScalar);
        const field = this.tagged.push({ conversion, isList: true, isRequired: false, valuesOf }) - 1;
        return [key, { kind: "span", field, empty: usualEmpty(values) }];
      });
      variants.push(entries);
      yield;
    }
    return variants;
  }
}

function below(select: Select, key: string): Select {
  return (target) => select(target).map((parent) => valueAt(parent, key));
}

function toJson(value: unknown): string | undefined {
  return JSON.stringify(value);
}

/** Up to `count` rows in random order, without the cost of shuffling them all. */
export function* sampleOf<Row>(rows: readonly Row[], count: number, seed: number): Generator<Row> {
  const random = new Pcg64(seed);
  const moved = new Map<number, number>();
  for (let at = 0; at < Math.min(count, rows.length); at++) {
    const pick = at + random.upTo(rows.length - 1 - at);
    yield rows[moved.get(pick) ?? pick] as Row;
    moved.set(pick, moved.get(at) ?? at);
  }
}

/** Whether at least half of the targets' values are spans of their texts or come from small closed sets. */
export function canTag(rows: readonly TargetRow[]): boolean {
  const sample = [...sampleOf(rows, 500, 0)];
  const plan = new FieldPlan(sample, 20_000);
  finish(plan.template());
  const scalars = sample.reduce((sum, { target }) => sum + countScalars(target), 0);
  return plan.tagged.length + plan.classified.length > 0 && 2 * plan.covered >= scalars;
}
