import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { jsonValue } from "../../../../src/adapters/engine/grammar/json-grammar.ts";
import { readSchemas } from "../../../../src/adapters/engine/grammar/read-schema.ts";
import { advance, bytesOf, END } from "../../../../src/adapters/engine/grammar/state.ts";
import { range } from "../../../../src/domain/collections.ts";
import { Pcg64 } from "../../../../src/domain/random.ts";
import { validatorOf } from "../../../support/json-schemas.ts";

const startOf = (schema) => jsonValue(readSchemas([{ type: "string", ...schema }])[0], END);
const accepts = (start, text) => advance(start, bytesOf(JSON.stringify(text)))?.ending === "";

/** Writes some random bytes that the grammar allows, and then its ending. */
function randomString(start, seed) {
  const random = new Pcg64([seed]);
  let [state, written] = [start, ""];
  while (state.ending && written.length < 3 * seed) {
    const allowed = range(256).filter((byte) => state.next(byte));
    const byte = allowed[Math.floor(random.random() * allowed.length)];
    [state, written] = [state.next(byte), written + String.fromCharCode(byte)];
  }
  return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.from(written + state.ending, "latin1"));
}

test.each([
  "^a+b?$",
  "a{2}|^b|é$",
  "^(a|bb){1,3}?(?:é|)$",
  "^(?<x>a*)*[^a\\n]{2,}$",
  "^$|^.\\u{1F600}",
  '^[\\p{Ll}"]\\W\\\\?$',
  "(^|b)\\x61($|\\s)",
])("%s matches what it does in JavaScript", (pattern) => {
  const texts = fc.string({ unit: fc.constantFrom("a", "a", "b", "é", "😀", "\n", '"', "\\"), maxLength: 5 });
  for (const bounds of [{}, { minLength: 2, maxLength: 4 }]) {
    const [start, isValid] = [startOf({ pattern, ...bounds }), validatorOf({ pattern, ...bounds })];
    const agrees = fc.property(texts, (text) => accepts(start, text) === isValid(JSON.stringify(text)));
    fc.assert(agrees, { seed: 1, numRuns: 300 });
    for (const text of range(8).map((seed) => randomString(start, seed))) expect(isValid(text), text).toBe(true);
  }
});

test.each([
  ["date", "2000-02-29", "1900-02-29"],
  ["time", "23:59:01.5+05:30", "24:00:00Z"],
  ["date-time", "2031-12-31T08:00:00Z", "2031-11-31T08:00:00Z"],
  ["duration", "P1Y2MT30M", "PT"],
  ["uuid", "123e4567-e89b-12d3-a456-426614174000", "123e4567"],
  ["ipv4", "203.0.113.255", "203.0.113.256"],
  ["ipv6", "2001:db8::8a2e:7334", "1::2::3"],
  ["hostname", "a-b.example", "-a.example"],
  ["email", "ann.o'neil+x@mail.example", "ann..x@mail.example"],
  ["uri", "https://a.example:8080/b%20c?d=e#f", "a b"],
])("the format %s gives only valid strings", (format, good, bad) => {
  const [start, isValid] = [startOf({ format }), validatorOf({ format })];
  expect([accepts(start, good), accepts(start, bad)]).toEqual([true, false]);
  for (const text of range(12).map((seed) => randomString(start, seed))) expect(isValid(text), text).toBe(true);
});

test("the strings of zod's schemas pass zod", () => {
  for (const type of [z.email(), z.uuid(), z.iso.datetime(), z.iso.date(), z.ipv4(), z.string().startsWith("a.")]) {
    const start = startOf(z.toJSONSchema(type));
    for (const seed of [0, 3, 9]) expect(type.safeParse(JSON.parse(randomString(start, seed))).error).toBeUndefined();
  }
});

test.each([["^(?=a)"], ["(a)\\1"], ["\\ba"], ["("], ["a.{40}$"], ["((a{999}){999}){999}"], ["(){999999999999}a"]])(
  "%s is left to the check that follows",
  (pattern) => expect(accepts(startOf({ pattern }), "b")).toBe(true),
);

test("a format gives way to a pattern that it cannot meet, and a pattern that nothing matches is refused", () => {
  expect(accepts(startOf({ format: "date", pattern: "^0800-01-01$" }), "0800-01-01")).toBe(true);
  expect(() => startOf({ pattern: "^a{3}$", maxLength: 2 })).toThrow("no value");
});
