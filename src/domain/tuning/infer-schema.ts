import { countsOf, groupBy, isRecord } from "../collections.ts";

export type InferredSchema = {
  readonly type?: string;
  readonly enum?: readonly string[];
  readonly items?: InferredSchema;
  readonly properties?: Readonly<Record<string, InferredSchema>>;
  readonly required?: readonly string[];
  readonly additionalProperties?: false | InferredSchema;
  readonly anyOf?: readonly InferredSchema[];
};

/** An object with more keys than this is a map, whose keys are data. */
const MAX_PROPERTIES = 100;
/** Strings are a closed set if each occurs at least twice, and this often on average. */
const USES_PER_CHOICE = 10;

/** The JSON Schema that all these values fit, and that other values like them are likely to fit. */
export function inferSchema(values: readonly unknown[]): InferredSchema {
  const byType = groupBy(values, (value) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value));
  const options = Array.from(byType, ([type, some]): InferredSchema => {
    if (type === "object") return objectSchema(some.filter(isRecord));
    if (type === "array") return { type, items: inferSchema(some.flat()) };
    const counts = countsOf(some.filter((value) => typeof value === "string"));
    const isClosed = counts.size <= some.length / USES_PER_CHOICE && [...counts.values()].every((count) => count > 1);
    return type === "string" && isClosed ? { enum: [...counts.keys()].sort() } : { type };
  });
  return options.length > 1 ? { anyOf: options } : (options[0] ?? {});
}

function objectSchema(objects: readonly Record<string, unknown>[]): InferredSchema {
  const entries = objects.flatMap((object) => Object.entries(object));
  const byKey = groupBy(entries, ([key]) => key);
  const onceOnly = [...byKey.values()].filter(({ length }) => length === 1).length;
  if (byKey.size > MAX_PROPERTIES || onceOnly > Math.max(3, objects.length / 10)) {
    return { type: "object", additionalProperties: inferSchema(entries.map(([, value]) => value)) };
  }
  const keys = usualOrder(objects);
  const valuesOf = (key: string): unknown[] => (byKey.get(key) ?? []).map(([, value]) => value);
  return {
    type: "object",
    properties: Object.fromEntries(keys.map((key) => [key, inferSchema(valuesOf(key))])),
    required: keys.filter((key) => byKey.get(key)?.length === objects.length),
    additionalProperties: false,
  };
}

/** Merges the objects' orders of keys. A new key goes right after the key that it follows in its own object. */
function usualOrder(objects: readonly object[]): string[] {
  const order: string[] = [];
  const layouts = new Map(objects.map(Object.keys).map((keys) => [JSON.stringify(keys), keys]));
  for (const keys of [...layouts.values()].sort((a, b) => b.length - a.length)) {
    for (const [at, key] of keys.entries()) {
      if (!order.includes(key)) order.splice(at === 0 ? 0 : order.indexOf(keys[at - 1] as string) + 1, 0, key);
    }
  }
  return order;
}

/** Puts a value's keys in the order of the schema's properties. Keys that the schema lacks come last. */
export function inSchemaOrder(value: unknown, schema: InferredSchema = {}): unknown {
  const optionFor = (type: string): InferredSchema => schema.anyOf?.find((option) => option.type === type) ?? schema;
  if (Array.isArray(value)) return value.map((item) => inSchemaOrder(item, optionFor("array").items));
  if (!isRecord(value)) return value;
  const { properties = {} } = optionFor("object");
  const keys = new Set([...Object.keys(properties).filter((key) => Object.hasOwn(value, key)), ...Object.keys(value)]);
  return Object.fromEntries(Array.from(keys, (key) => [key, inSchemaOrder(value[key], properties[key])]));
}
