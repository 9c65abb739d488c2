import { expect, it } from "vitest";
import { dumpsSorted, memberText, pythonJson } from "../../../../src/domain/models/renderers/python.ts";

it("writes numbers, escapes and key order as Python does", () => {
  expect(pythonJson('{"b":[1.0,1e2,0.00001,1e16,12345678901234567890],"2":"é🙂, :","c":null}')).toBe(
    '{"b": [1.0, 100.0, 1e-05, 1e+16, 12345678901234567890], "2": "é🙂, :", "c": null}',
  );
});

it("sorts keys as text", () => {
  expect(dumpsSorted({ b: [{ z: 1, a: true }], 10: 0, 9: 0 })).toBe('{"10":0,"9":0,"b":[{"a":true,"z":1}]}');
});

it("finds a member's text at the top level only", () => {
  expect(memberText('{"x": {"a": 1}, "a": {"n": [1.0, "}"]}, "y": 2}', "a")).toBe('{"n": [1.0, "}"]}');
});
