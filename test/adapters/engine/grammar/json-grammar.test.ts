import fc from "fast-check";
import { expect, test } from "vitest";
import { jsonValue } from "../../../../src/adapters/engine/grammar/json-grammar.ts";
import { readSchemas } from "../../../../src/adapters/engine/grammar/read-schema.ts";
import { advance, bytesOf, END } from "../../../../src/adapters/engine/grammar/state.ts";
import { parseJson } from "../../../../src/domain/text/json.ts";
import { SCHEMAS, validatorOf } from "../../../support/json-schemas.ts";

const readSchema = (schema) => readSchemas([schema])[0];
const after = (schema, text) => advance(jsonValue(readSchema(schema), END), bytesOf(text));
const accepts = (schema, text) => after(schema, text)?.ending === "";

/** As Python's json.dumps writes by default. */
const python = (value) =>
  JSON.stringify(value, null, 1)
    .replace(/(,?)\n */g, (_, comma) => comma && ", ")
    .replace(/[\x80-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

test.each(Object.entries(SCHEMAS))(
  "%s: a value can be written, and can be finished from any byte",
  (_, { schema, values }) => {
    const isValid = validatorOf(schema);
    for (const text of values.flatMap((value) => [JSON.stringify(value), python(value)])) {
      expect(accepts(schema, text), text).toBe(true);
      let state = jsonValue(readSchema(schema), END);
      let written = "";
      for (const byte of bytesOf(text)) {
        const finished = new TextDecoder("utf-8", { fatal: true }).decode(
          Buffer.from(written + state.ending, "latin1"),
        );
        expect(isValid(finished), finished).toBe(true);
        written += byte;
        state = advance(state, byte);
      }
    }
  },
);

test("whitespace is one space or an indented line", () => {
  expect(accepts({}, JSON.stringify({ a: [1, { b: 2 }] }, null, 4))).toBe(true);
  expect(accepts({}, '{ "a": [ 1, 2 ] }')).toBe(true);
  for (const start of [" ", "[  ", "[1,  ", "[\n\n", `[\n${" ".repeat(5)}`, "[] "])
    expect(after({}, start)).toBeUndefined();
});

test.each([
  [{ properties: { a: {}, b: {} } }, '{"a":1,"a'],
  [{ properties: { a: {} } }, '{"b'],
  [{ properties: { a: { type: "null" } }, additionalProperties: true }, '{"\\u0061"'],
  [{ properties: { a: false, b: {} } }, '{"a'],
  [{ type: "string", enum: ["a", null] }, "n"],
  [{ allOf: [{ enum: [1, 2] }, { enum: [2, 3] }] }, "1"],
  [{ type: "integer", minimum: 0 }, "-"],
  [{ type: "integer" }, "01"],
  [{ type: "string" }, '"\\ud83d"'],
  [{ type: "string" }, '"\n'],
  [{ type: "array", items: [{ type: "null" }], additionalItems: false }, "[null,"],
])("%j refuses %s at its last character", (schema, text) => {
  expect(after(schema, text.slice(0, -1))).toBeDefined();
  expect(after(schema, text)).toBeUndefined();
});

test("a number is accepted exactly when it is within its bounds", () => {
  const number = fc.tuple(fc.integer({ min: -1200, max: 1200 }), fc.constantFrom(1, 10, 1000)).map(([a, b]) => a / b);
  const keywords = fc.tuple(
    fc.constantFrom("minimum", "exclusiveMinimum"),
    fc.constantFrom("maximum", "exclusiveMaximum"),
  );
  const type = fc.constantFrom("number", "integer");
  const property = fc.property(type, keywords, number, number, number, (type, [lower, upper], a, b, value) => {
    const [low, high] = [Math.min(a, b), Math.max(a, b)];
    fc.pre(type === "number" ? low < high : high - low > 1);
    const schema = { type, [lower]: low, [upper]: high };
    for (const each of [value, low, high, Math.ceil(low), +(low + 0.0001).toFixed(4), +(high - 0.0001).toFixed(4)]) {
      const isWithin =
        (lower === "minimum" ? each >= low : each > low) && (upper === "maximum" ? each <= high : each < high);
      expect(accepts(schema, String(each)), String(each)).toBe(
        isWithin && (type === "number" || Number.isInteger(each)),
      );
    }
  });
  fc.assert(property, { seed: 1, numRuns: 150 });
});

test("nesting stops before the reply is too deep to parse", () => {
  let [state, written] = [jsonValue(readSchema({}), END), ""];
  for (; advance(state, "["); written += "[") state = advance(state, "[");
  expect(parseJson(written + state.ending)).toBeDefined();
});

const doubling = (levels, next) => ({
  $ref: "#/$defs/0",
  $defs: Array.from({ length: levels }, (_, level) => next({ $ref: `#/$defs/${level + 1}` })),
});

test.each([
  ["bounds that cross", { type: "integer", minimum: 1.2, maximum: 1.8 }, /no value/],
  ["endless recursion", { properties: { next: { $ref: "#" } }, required: ["next"] }, /no value/],
  ["a huge string", { type: "string", minLength: 1e12 }, /no value/],
  ["a huge array", { type: "array", minItems: 1e12 }, /no value/],
  [
    "a value that doubles at each level",
    doubling(60, (next) => ({ properties: { a: next, b: next }, required: ["a", "b"] })),
    /no value/,
  ],
  [
    "unions that multiply",
    { allOf: Array.from({ length: 40 }, () => ({ anyOf: [{ minLength: 1 }, { maxLength: 9 }] })) },
    /too many/,
  ],
  ["deep nesting", doubling(5000, (items) => ({ items })), /levels deep/],
])("a schema with %s is refused", (_, schema, message) => {
  expect(() => readSchema(schema)).toThrow(
    expect.objectContaining({ code: "invalid_request", message: expect.stringMatching(message) }),
  );
});

test.each([
  [{ $ref: "#" }, "1"],
  [{ anyOf: [{ $ref: "#" }, { type: "null" }] }, "null"],
  [{ $ref: "elsewhere.json#/%" }, "1"],
  [{ type: "object", properties: 3, required: "a", minLength: "x", anyOf: null }, "{}"],
  [{ anyOf: [1, 2].map(() => ({ type: "array", items: { $ref: "#" } })) }, "[".repeat(40) + "]".repeat(40)],
])("the circular, malformed or ambiguous schema %j is read", (schema, text) => {
  expect(accepts(schema, text)).toBe(true);
});
