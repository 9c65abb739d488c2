import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";

const object = (properties, more = {}) => ({ type: "object", properties, required: Object.keys(properties), ...more });
const text = { type: "string" };

/** Schemas of the kinds that people write, each with values that fit it. Decoding enforces every keyword in them. */
export const SCHEMAS: Record<string, { schema: Record<string, unknown>; values: unknown[] }> = {
  "required and optional properties": {
    schema: object(
      { name: text, age: { type: "integer" }, nickname: text },
      { required: ["name", "age"], additionalProperties: false },
    ),
    values: [
      { age: -3, name: 'Zoë "Z" \\ 😀\n' },
      { nickname: "", name: "日本語", age: 0 },
    ],
  },
  "enums and constants": {
    schema: object({ größe: { enum: ["klein", "groß", "größer", 1, 10, null, { a: [1, 2] }] }, version: { const: 2 } }),
    values: [
      { größe: "größer", version: 2 },
      { version: 2, größe: 1 },
      { größe: { a: [1, 2] }, version: 2 },
    ],
  },
  "bounded numbers": {
    schema: object({
      year: { type: "integer", minimum: 1900, maximum: 2030 },
      share: { type: "number", exclusiveMinimum: 0, exclusiveMaximum: 1 },
      degrees: { type: "number", minimum: -40.5, maximum: -2.25 },
    }),
    values: [
      { year: 2030, share: 0.001, degrees: -40.5 },
      { year: 1900, share: 0.999, degrees: -2.3 },
    ],
  },
  "type lists": {
    schema: object({
      date: { type: ["string", "null"] },
      people: { type: ["number", "null"] },
      paid: { type: "boolean" },
    }),
    values: [
      { date: null, people: 1.5e-7, paid: true },
      { date: "today", people: null, paid: false },
    ],
  },
  lengths: {
    schema: { type: "array", items: { type: "string", minLength: 2, maxLength: 4 }, minItems: 2, maxItems: 3 },
    values: [
      ["ab", "😀😀😀😀"],
      ["é\t", "abcd", "日本"],
    ],
  },
  "a set of labels": {
    schema: { type: "array", items: { enum: ["red", "green", "blå"] }, uniqueItems: true, minItems: 2 },
    values: [
      ["blå", "red"],
      ["red", "green", "blå"],
    ],
  },
  "a tuple": {
    schema: { type: "array", prefixItems: [text, { type: "integer" }], items: false, minItems: 1 },
    values: [["a"], ["a", 1]],
  },
  "a union of objects": {
    schema: {
      anyOf: [
        object({ kind: { const: "circle" }, size: { type: "number" } }),
        object({ kind: { const: "word" }, size: text }),
      ],
    },
    values: [
      { size: 2.5, kind: "circle" },
      { size: "big", kind: "word" },
    ],
  },
  "a recursive reference": {
    schema: {
      $ref: "#/$defs/node",
      $defs: { node: object({ name: text, next: { anyOf: [{ $ref: "#/$defs/node" }, { type: "null" }] } }) },
    },
    values: [{ name: "a", next: { next: null, name: "b" } }],
  },
  "merged schemas": {
    schema: {
      allOf: [{ $ref: "#/$defs/a~1b" }, { properties: { id: { maximum: 9 }, note: text } }],
      $defs: { "a/b": object({ id: { type: "integer", minimum: 5 } }) },
    },
    values: [{ id: 9, note: "x" }, { id: 5 }],
  },
  "additional properties": {
    schema: object({ "": text, a: text }, { required: ["a"], additionalProperties: { type: "integer" } }),
    values: [{ a: "x", ab: 1, é: 2 }],
  },
  patterns: {
    schema: object({
      code: { type: "string", pattern: "^[A-Z]{2}-\\d{2,4}$" },
      name: { type: "string", pattern: '^\\p{Lu}[^"]*"', minLength: 4, maxLength: 6 },
      day: { type: "string", format: "date", pattern: "^20" },
    }),
    values: [{ code: "AB-123", name: 'Éa\n"日', day: "2024-02-29" }],
  },
  "any object": { schema: { type: "object" }, values: [{}, { a: [1, { b: null }, "c", []], d: true }] },
};

/** Returns a function that tells whether a text is JSON that fits the schema. */
export function validatorOf(schema) {
  const validate = formats.default(new Ajv2020({ strict: false })).compile(schema);
  return (json: string) => validate(JSON.parse(json));
}
