import fc from "fast-check";
import { expect, test } from "vitest";
import { calculate } from "../../../../src/domain/training/rl/environments/calculator.ts";

test.each([
  ["2 + 3 * 4", "14"],
  ["10 - 3 - 2", "5"],
  ["(1 + 2) * -3", "-9"],
  ["-2^2", "-4"],
  ["2 ** 3 ^ 2", "512"],
  ["2^-1", "0.5"],
  ["0.1 + .2", "0.3"],
  ["2^53 - 1", "9007199254740991"],
  ["1e3 / 8 % 100", "25"],
  ["sqrt(abs(-16)) + floor(1.9)", "5"],
  ["1 / 0", "Error: the result is not a finite number."],
  ["1,000", 'Error: unexpected ",".'],
  ["(1 + ", "Error: the expression ends too soon."],
  ["", "Error: the expression ends too soon."],
  ["constructor(1)", 'Error: unexpected "constructor".'],
])("%j gives %j", (expression, result) => {
  expect(calculate(expression)).toBe(result);
});

test("any text gives a finite number or an error", () => {
  const text = fc.string({ unit: fc.constantFrom(..."019.e+-*/%^() x", "sqrt"), maxLength: 12 });
  const property = fc.property(text, (expression) => {
    const result = calculate(expression);
    return result.startsWith("Error: ") || Number.isFinite(Number(result));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
