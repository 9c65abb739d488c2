import { expect, test } from "vitest";
import { stepSpecSchema } from "../../src/domain/data/pipelines/steps/steps.ts";
import { solverSpecSchema } from "../../src/domain/evaluation/solvers/solvers.ts";
import { scorerSpecSchema } from "../../src/domain/scoring/scorers/scorers.ts";
import { validate } from "../../src/domain/validation.ts";

test.each([
  [stepSpecSchema, { type: "genrate" }, /^type: expected one of: custom, generate, .*\. Did you mean "generate"\?$/],
  [stepSpecSchema, { column: "text" }, /^type: expected one of: custom, .*, chat\.$/],
  [scorerSpecSchema, { type: "numerc" }, /^type: expected one of: exact, .*\. Did you mean "numeric"\?$/],
  [solverSpecSchema, "generat", /^expected one of: .*\. Did you mean "generate"\?$/],
  [scorerSpecSchema, "pattern", "pattern needs options. Write { type: pattern, pattern: ... }."],
])("a wrong type is told what would do: %#", (schema, written, message) => {
  expect(() => validate(schema, written, "invalid_spec")).toThrow(message);
});
