import { jsonNumber } from "./json-number.ts";
import {
  type ArrayVariant,
  type JsonShape,
  type JsonVariant,
  missingItems,
  missingMembers,
  type ObjectVariant,
} from "./json-shape.ts";
import { ANY_LENGTH, jsonString } from "./json-string.ts";
import { patternedString } from "./patterned-string.ts";
import { deferred, END, either, type GrammarState, literal, oneOf } from "./state.ts";

/** Deeper than this, a value is the shortest that fits, so that the reply stays within the limits of JSON parsers. */
const MAX_NESTING = 64;
const INDENT_PER_LEVEL = 4;
const [TAB, NEWLINE, SPACE] = [0x09, 0x0a, 0x20];

/** A JSON value of a shape that has one. Properties may come in any order, as a fine-tuned model has its own. */
export function jsonValue(shape: JsonShape, rest: GrammarState, depth = 0): GrammarState {
  if (depth > MAX_NESTING) return literal(shape.shortest!, rest);
  return deferred(shape.shortest + rest.ending, () =>
    either(shape.variants.map((variant) => variantState(variant, rest, depth + 1))),
  );
}

function variantState(variant: JsonVariant, rest: GrammarState, depth: number): GrammarState {
  switch (variant.type) {
    case "constants":
      return oneOf(variant.spellings, () => rest);
    case "string":
      return variant.pattern ? patternedString(variant, variant.pattern, rest) : jsonString(variant, rest);
    case "number":
      return jsonNumber(variant, rest);
    case "array":
      return literal("[", items(variant, 0, rest, depth));
    case "object":
      return literal("{", members(variant, new Set(), rest, depth));
  }
}

/** The rest of an array that has `count` items. */
function items(array: ArrayVariant, count: number, rest: GrammarState, depth: number): GrammarState {
  function nextItem(): GrammarState | undefined {
    const { unused, firstItems, laterItems, max } = array;
    const shape = firstItems[count] ?? laterItems;
    if (count >= max || shape.shortest === undefined || unused?.length === 0) return undefined;
    if (!unused) return jsonValue(shape, items(array, count + 1, rest, depth), depth);
    return oneOf(unused, ({ id }) =>
      items({ ...array, unused: unused.filter((other) => other.id !== id) }, count + 1, rest, depth),
    );
  }
  return restOfList({ count, missing: missingItems(array, count)!, next: nextItem }, literal("]", rest), depth);
}

/** The rest of an object that has the names in `written`. */
function members(object: ObjectVariant, written: ReadonlySet<string>, rest: GrammarState, depth: number): GrammarState {
  const afterKey = (name: string, shape: JsonShape): GrammarState =>
    literal(":", spaced(jsonValue(shape, members(object, new Set([...written, name]), rest, depth), depth), depth));

  function nextMember(): GrammarState | undefined {
    const { properties, others } = object;
    const keys = properties
      .filter(({ name, shape }) => !written.has(name) && shape.shortest !== undefined)
      // An ending takes the first key that fits, and a required one has to be written anyway.
      .sort((a, b) => Number(b.isRequired) - Number(a.isRequired))
      .flatMap((property) => property.keys.map(({ symbols }) => ({ symbols, property })));
    const states = keys.length > 0 ? [oneOf(keys, ({ property }) => afterKey(property.name, property.shape))] : [];
    if (others.shortest !== undefined) {
      const taken = new Set([...written, ...properties.map(({ name }) => name)]);
      states.push(newKey(taken, (name) => afterKey(name, others)));
    }
    return states.length > 0 ? either(states) : undefined;
  }
  const missing = missingMembers(object, written)!;
  return restOfList({ count: written.size, missing, next: nextMember }, literal("}", rest), depth);
}

interface PartialList {
  readonly count: number;
  /** The shortest text for the entries that the list still needs. */
  readonly missing: string;
  /** Returns the state at the start of another entry, or undefined if the list can have no more. */
  readonly next: () => GrammarState | undefined;
}

function restOfList({ count, missing, next }: PartialList, close: GrammarState, depth: number): GrammarState {
  return deferred(missing + close.ending, () => {
    const entry = next();
    const another = entry && (count > 0 ? literal(",", spaced(entry, depth)) : spaced(entry, depth));
    return either([...(missing ? [] : [spaced(close, depth)]), ...(another ? [another] : [])]);
  });
}

/** A property's name, which may be any string that is not taken. */
function newKey(taken: ReadonlySet<string>, after: (name: string) => GrammarState): GrammarState {
  const nameIn = (key: string): string => JSON.parse(Buffer.from(key, "latin1").toString());
  const reading = (written: string, string: GrammarState): GrammarState => ({
    get ending() {
      let { ending } = string;
      while (taken.has(nameIn(written + ending))) ending = `${ending.slice(0, -1)}_"`;
      return ending + after(nameIn(written + ending)).ending;
    },
    textRoom: string.textRoom,
    next(symbol) {
      const [key, next] = [written + String.fromCharCode(symbol), string.next(symbol)];
      if (next !== END) return next && reading(key, next);
      return taken.has(nameIn(key)) ? undefined : after(nameIn(key));
    },
  });
  return reading("", jsonString(ANY_LENGTH, END));
}

/** Allows one space, or a line break and an indent. Whitespace is limited, as a model could write it without end. */
function spaced(rest: GrammarState, depth: number): GrammarState {
  const { ending } = rest;
  const indented = (width: number): GrammarState => ({
    ending,
    next: (symbol) =>
      (symbol === SPACE || symbol === TAB) && width < INDENT_PER_LEVEL * depth
        ? indented(width + 1)
        : rest.next(symbol),
  });
  return { ending, next: (symbol) => (symbol === SPACE ? rest : symbol === NEWLINE ? indented(0) : rest.next(symbol)) };
}
