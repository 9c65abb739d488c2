/** The parts of a JSON schema that decoding enforces, with every reference and combination resolved. */
import { type NumberBounds, numberEnding } from "./json-number.ts";
import type { LengthBounds } from "./json-string.ts";
import { type Choice, shortest } from "./state.ts";
import { type StringRules, shortestString } from "./string-rules.ts";

/** The values that one place in a document may have. Shapes form a graph, which has cycles if the schema is recursive. */
export interface JsonShape {
  variants: readonly JsonVariant[];
  /** The bytes of a short value that fits. Undefined if there is none. */
  shortest?: string;
}

/** One way to write a constant. All the spellings of a value have the same `id`. */
export interface Spelling extends Choice {
  readonly id: string;
}

export interface ConstantsVariant {
  readonly type: "constants";
  /** Shortest first. */
  readonly spellings: readonly Spelling[];
}

export interface ArrayVariant extends LengthBounds {
  readonly type: "array";
  readonly firstItems: readonly JsonShape[];
  readonly laterItems: JsonShape;
  /** Set if the items are constants that may each appear only once. */
  readonly unused?: readonly Spelling[];
}

export interface JsonProperty {
  readonly name: string;
  /** The ways to write the name, with its quotes. */
  readonly keys: readonly Spelling[];
  readonly shape: JsonShape;
  readonly isRequired: boolean;
}

export interface ObjectVariant {
  readonly type: "object";
  readonly properties: readonly JsonProperty[];
  /** The shape of any property that is not listed. */
  readonly others: JsonShape;
}

export type JsonVariant =
  | ConstantsVariant
  | ArrayVariant
  | ObjectVariant
  | ({ readonly type: "string" } & StringRules)
  | ({ readonly type: "number" } & NumberBounds);

/** A value that needs more bytes counts as impossible. A few lines of schema can ask for gigabytes. */
export const MAX_SHORTEST_BYTES = 100_000;
/** Each round resolves one more level of the shapes that refer back to a shape that contains them. */
const MAX_ROUNDS = 16;

/** Finds a short value for each shape, and drops the variants that have none. Inner shapes should come first. */
export function findShortestValues(shapes: readonly JsonShape[]): void {
  for (let round = 0, changed = true; changed && round < MAX_ROUNDS; round++) {
    changed = false;
    for (const shape of shapes) {
      const found = shortest([shape.shortest, ...shape.variants.map(shortestValue)]);
      changed ||= found?.length !== shape.shortest?.length;
      shape.shortest = found;
    }
  }
  for (const shape of shapes) shape.variants = shape.variants.filter((variant) => shortestValue(variant) !== undefined);
}

function shortestValue(variant: JsonVariant): string | undefined {
  const text = shortestOfAnyLength(variant);
  return text !== undefined && text.length <= MAX_SHORTEST_BYTES ? text : undefined;
}

function shortestOfAnyLength(variant: JsonVariant): string | undefined {
  switch (variant.type) {
    case "constants":
      return variant.spellings[0]?.symbols;
    case "number":
      return numberEnding(variant, "");
    case "string":
      return shortestString(variant);
    case "array": {
      const items = variant.min <= variant.max ? missingItems(variant, 0) : undefined;
      return items === undefined ? undefined : `[${items}]`;
    }
    case "object": {
      const members = missingMembers(variant, new Set());
      return members === undefined ? undefined : `{${members}}`;
    }
  }
}

/** The items that an array with `count` items still needs, each after its comma. */
export function missingItems({ min, firstItems, laterItems, unused }: ArrayVariant, count: number): string | undefined {
  if (min <= count) return "";
  if (unused) {
    const distinct = new Map<string, string>();
    for (const { id, symbols } of unused)
      if (distinct.size < min - count && !distinct.has(id)) distinct.set(id, symbols);
    return distinct.size < min - count ? undefined : listed([...distinct.values()], count);
  }
  const first = firstItems.slice(count, min).map((item) => item.shortest);
  const later = min - count - first.length;
  if (later === 0) return listed(first, count);
  const item = laterItems.shortest;
  if (item === undefined || later * item.length > MAX_SHORTEST_BYTES) return undefined;
  return listed([...first, item + `,${item}`.repeat(later - 1)], count);
}

/** The members that an object with the names in `written` still needs, each after its comma. */
export function missingMembers({ properties }: ObjectVariant, written: ReadonlySet<string>): string | undefined {
  const missing = properties.filter(({ name, isRequired }) => isRequired && !written.has(name));
  return listed(
    missing.map(({ keys, shape }) => shape.shortest && `${keys[0]!.symbols}:${shape.shortest}`),
    written.size,
  );
}

function listed(parts: readonly (string | undefined)[], earlier: number): string | undefined {
  let text = "";
  for (const part of parts) {
    if (part === undefined || text.length > MAX_SHORTEST_BYTES) return undefined;
    // Unlike `join`, adding strings does not copy them.
    text += earlier > 0 || text ? `,${part}` : part;
  }
  return text.length > MAX_SHORTEST_BYTES ? undefined : text;
}
