import { unescape as unescapeUri } from "node:querystring";
import { getOrCreate, isRecord, range } from "../../../domain/collections.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { JsonSchema } from "../../../domain/offloading.ts";
import {
  type ArrayVariant,
  findShortestValues,
  type JsonShape,
  type JsonVariant,
  MAX_SHORTEST_BYTES,
  type ObjectVariant,
  type Spelling,
} from "./json-shape.ts";
import { bytesOf, MAX_ALTERNATIVES, shortestFirst } from "./state.ts";
import { StringRulesReader } from "./string-rules.ts";

/** Limits on reading a schema. Combinations of `anyOf` and `allOf` can grow exponentially. */
const MAX_STEPS = 200_000;
const MAX_DEPTH = 128;
/** The steps that are counted for a range of numbers, since finding a number in it tries many. */
const NUMBER_STEPS = 20;

/** The keywords of each type. A schema without `type` is taken to mean the types whose keywords it uses. */
const TYPE_KEYWORDS: Readonly<Record<string, readonly string[]>> = {
  null: [],
  boolean: [],
  string: ["minLength", "maxLength", "pattern", "format"],
  number: ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
  array: ["items", "prefixItems", "minItems", "maxItems", "uniqueItems"],
  object: ["properties", "required", "additionalProperties", "patternProperties"],
};
const UNIONS = ["anyOf", "oneOf"];
const KEYWORDS = ["type", "enum", "const", ...UNIONS, ...Object.values(TYPE_KEYWORDS).flat()];
/** With one of these, an object may need properties that it does not list. */
const OPENS_OBJECT = ["additionalProperties", "patternProperties", "minProperties", "if", "dependentSchemas"];

/** The work that has been done for the schemas of one request. */
interface ReadingWork {
  steps: number;
  readonly strings: StringRulesReader;
}

/**
 * Reads what decoding can enforce from each JSON schema, and ignores the other keywords. Throws `invalid_request` if
 * no value fits one of them, or if together they are too complex.
 */
export function readSchemas(schemas: readonly JsonSchema[]): JsonShape[] {
  const work: ReadingWork = { steps: 0, strings: new StringRulesReader() };
  return schemas.map((schema) => {
    const reader = new SchemaReader(schema, work);
    const shape = reader.shapeOf([schema], 0);
    findShortestValues(reader.finished);
    if (shape.shortest !== undefined) return shape;
    throw unusable(`no value of at most ${MAX_SHORTEST_BYTES} bytes fits it. Check its bounds and required properties`);
  });
}

/** Its methods take a list of schemas that must all hold, which is how `allOf` and keywords beside `$ref` are merged. */
class SchemaReader {
  /** Every shape, in the order in which they were completed. */
  readonly finished: JsonShape[] = [];
  private readonly shapes = new Map<string, JsonShape>();
  private readonly ids = new Map<JsonSchema, number>();

  constructor(
    private readonly root: JsonSchema,
    private readonly work: ReadingWork,
  ) {}

  shapeOf(schemas: readonly unknown[], depth: number): JsonShape {
    const all = this.expand(schemas);
    if (!all) return { variants: [] };
    const key = all.map((schema) => getOrCreate(this.ids, schema, () => this.ids.size)).join();
    const known = this.shapes.get(key);
    if (known) return known;
    const shape: JsonShape = { variants: [] };
    this.shapes.set(key, shape);
    const variants = this.variantsOf(all, new Set(), depth + 1);
    const spellings = variants.flatMap((variant) => (variant.type === "constants" ? variant.spellings : []));
    const others = variants.filter(({ type }) => type !== "constants");
    if (others.length >= MAX_ALTERNATIVES) throw unusable(`a value has ${MAX_ALTERNATIVES} or more alternatives`);
    shape.variants = [{ type: "constants", spellings: shortestFirst(spellings) }, ...others];
    this.finished.push(shape);
    return shape;
  }

  /** Follows `$ref` and `allOf`. Returns undefined if one of the schemas is `false`, which nothing fits. */
  private expand(schemas: readonly unknown[]): JsonSchema[] | undefined {
    this.spend(schemas.length + 1);
    const all = new Set(schemas);
    for (const schema of all) {
      if (!isRecord(schema)) continue;
      if (typeof schema.$ref === "string") all.add(this.resolve(schema.$ref));
      for (const part of listOf(schema.allOf)) all.add(part);
      this.spend(1 + listOf(schema.allOf).length);
    }
    if (all.has(false)) return undefined;
    return [...all].filter(isRecord).filter((schema) => KEYWORDS.some((keyword) => keyword in schema));
  }

  /** Only JSON pointers are followed. Any other reference allows every value. */
  private resolve(reference: string): unknown {
    this.spend(reference.length / 100);
    const [start, ...path] = unescapeUri(reference).split("/");
    if (start !== "#") return true;
    return path.reduce<unknown>(
      (parent, part) => Object(parent)[part.replaceAll("~1", "/").replaceAll("~0", "~")],
      this.root,
    );
  }

  /** `chosen` holds the unions of which one branch is already among the schemas. */
  private variantsOf(all: readonly JsonSchema[], chosen: ReadonlySet<unknown>, depth: number): JsonVariant[] {
    if (depth > MAX_DEPTH) throw unusable(`it nests over ${MAX_DEPTH} levels deep`);
    const unions = all.flatMap((schema) => UNIONS.map((keyword) => schema[keyword]));
    const union = unions.find((branches) => Array.isArray(branches) && !chosen.has(branches));
    if (union) {
      const withUnion = new Set([...chosen, union]);
      return listOf(union).flatMap((branch) => {
        const merged = this.expand([...all, branch]);
        return merged ? this.variantsOf(merged, withUnion, depth + 1) : [];
      });
    }
    const [values, ...otherLists] = all.flatMap((schema) =>
      "const" in schema ? [[schema.const]] : Array.isArray(schema.enum) ? [listOf(schema.enum)] : [],
    );
    if (!values) return typesOf(all).map((type) => this.variantOf(type, all, depth));
    this.spend(values.length * all.length);
    const alsoIn = otherLists.map((list) => new Set(list.flatMap((value) => this.spell(value)).map(({ id }) => id)));
    const typed = values.filter((value) => all.every((schema) => allowsType(schema, typeOfValue(value))));
    const spellings = typed.flatMap((value) => this.spell(value));
    return [{ type: "constants", spellings: spellings.filter(({ id }) => alsoIn.every((ids) => ids.has(id))) }];
  }

  private variantOf(type: string, all: readonly JsonSchema[], depth: number): JsonVariant {
    if (type === "object") return this.objectOf(all, depth);
    if (type === "array") return this.arrayOf(all, depth);
    if (type === "string") return { type, ...this.work.strings.read(all, lengthBounds(all, "minLength", "maxLength")) };
    if (type === "null") return { type: "constants", spellings: this.spell(null) };
    if (type === "boolean") return { type: "constants", spellings: [...this.spell(false), ...this.spell(true)] };
    this.spend(NUMBER_STEPS);
    return {
      type: "number",
      isInteger: type === "integer",
      minimum: highest(all, "minimum"),
      maximum: lowest(all, "maximum"),
      exclusiveMinimum: highest(all, "exclusiveMinimum"),
      exclusiveMaximum: lowest(all, "exclusiveMaximum"),
    };
  }

  private objectOf(all: readonly JsonSchema[], depth: number): ObjectVariant {
    const listed = all.map(({ properties }) => (isRecord(properties) ? properties : {}));
    const required = new Set(all.flatMap((schema) => listOf(schema.required).map(String)));
    const declared = listed.flatMap((properties) => Object.keys(properties));
    // Patterns are not matched, so any name might be one that `additionalProperties` does not apply to.
    const others = all.map((schema) => (schema.patternProperties ? true : schema.additionalProperties));
    const properties = [...new Set([...declared, ...required])].map((name) => {
      const schemas = listed.map((own, i) => (Object.hasOwn(own, name) ? own[name] : others[i]));
      return { name, keys: this.spell(name), shape: this.shapeOf(schemas, depth), isRequired: required.has(name) };
    });
    // A schema that lists properties seldom wants others, although it allows them unless it says otherwise.
    const isOpen = declared.length === 0 || all.some((schema) => OPENS_OBJECT.some((keyword) => schema[keyword]));
    return { type: "object", properties, others: this.shapeOf(isOpen ? others : [false], depth) };
  }

  private arrayOf(all: readonly JsonSchema[], depth: number): ArrayVariant {
    // Draft 7 lists the first items under `items`, and describes the later ones under `additionalItems`.
    const first = all.map(({ items, prefixItems }) => listOf(Array.isArray(items) ? items : prefixItems));
    const later = all.map(({ items, additionalItems }) => (Array.isArray(items) ? additionalItems : items));
    const firstItems = range(first.reduce((most, { length }) => Math.max(most, length), 0)).map((index) =>
      this.shapeOf(
        first.map((own, i) => own[index] ?? later[i]),
        depth,
      ),
    );
    const laterItems = this.shapeOf(later, depth);
    const [only, ...others] = laterItems.variants;
    const isSet = all.some(({ uniqueItems }) => uniqueItems) && firstItems.length + others.length === 0;
    const unused = isSet && only?.type === "constants" ? only.spellings : undefined;
    this.spend(unused?.length ?? 0);
    return { type: "array", ...lengthBounds(all, "minItems", "maxItems"), firstItems, laterItems, unused };
  }

  /** Writes a value compactly and with spaces, and each way also with Python's escapes for what is not ASCII. */
  private spell(value: unknown): Spelling[] {
    const id = JSON.stringify(value) ?? "null";
    this.spend(1 + id.length / 20);
    const spaced =
      typeof value === "object" ? JSON.stringify(value, null, 1).replace(/(,?)\n */g, (_, comma) => comma && ", ") : id;
    const escaped = (text: string): string =>
      text.replace(/[\x80-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
    return Array.from(new Set([id, spaced, escaped(id), escaped(spaced)]), (text) => ({ id, symbols: bytesOf(text) }));
  }

  private spend(steps: number): void {
    this.work.steps += steps;
    if (this.work.steps > MAX_STEPS) throw unusable("it has too many parts, or too many combinations of them");
  }
}

function typesOf(all: readonly JsonSchema[]): string[] {
  const allowed = (type: string): boolean => all.every((schema) => allowsType(schema, type));
  const types = Object.keys(TYPE_KEYWORDS);
  const isUsed = (keyword: string): boolean => all.some((schema) => keyword in schema);
  const meant = isUsed("type") ? [] : types.filter((type) => TYPE_KEYWORDS[type]!.some(isUsed));
  if (meant.length > 0) return meant;
  return types.map((type) => (type === "number" && !allowed(type) ? "integer" : type)).filter(allowed);
}

function allowsType(schema: JsonSchema, type: string): boolean {
  if (schema.type === undefined || (type === "null" && schema.nullable === true)) return true;
  const types = Array.isArray(schema.type) ? schema.type.slice(0, 7) : [schema.type];
  return types.includes(type) || (type === "integer" && types.includes("number"));
}

function typeOfValue(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : Number.isInteger(value) ? "integer" : typeof value;
}

function lengthBounds(all: readonly JsonSchema[], min: string, max: string): { min: number; max: number } {
  return { min: Math.max(0, Math.ceil(highest(all, min))), max: Math.floor(lowest(all, max)) };
}

function highest(all: readonly JsonSchema[], keyword: string): number {
  return all.reduce(
    (most, { [keyword]: value }) => (typeof value === "number" && value > most ? value : most),
    -Infinity,
  );
}

function lowest(all: readonly JsonSchema[], keyword: string): number {
  return all.reduce(
    (least, { [keyword]: value }) => (typeof value === "number" && value < least ? value : least),
    Infinity,
  );
}

function listOf(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}

function unusable(reason: string): TunesmithError {
  return new TunesmithError("invalid_request", `A reply cannot be held to this JSON schema: ${reason}.`);
}
