import { expect, test } from "vitest";
import { needsTarget, scorerName, scorerSpecSchema } from "../../../../src/domain/scoring/scorers/scorers.ts";
import { score } from "../../../support/score.ts";

const pattern = (source: string, options = {}) => ({ type: "pattern", pattern: source, ...options });

test.each([
  ["exact", " YES\n", ["no", "yes"], 1],
  ["exact", "yes.", "yes", 0],
  [{ type: "exact", case_sensitive: true }, "YES", "yes", 0],
  ["contains", "Oh YES.", "yes", 1],
  ["contains", "anything", " ", null],
  ["contains", "anything", ["", "else"], 0],
  ["f1", "The Eiffel Tower!", "eiffel tower", 1],
  ["f1", "red red blue", ["green", "red"], 0.5],
  ["f1", "-1.5", "15", 0],
  ["f1", "", "A", 0],
  ["f1", "東京都", "東京", 0.8],
  [pattern("^\\d{3}\\-\\d{4}$"), "555-0100\n", [], 1],
  [pattern("^\\p{Lu}", { case_sensitive: true }), "élan", [], 0],
  [pattern("^b$", { multiline: true }), "a\nb\nc", [], 1],
  [pattern("city: (\\w+)"), "city: Oslo, no, City: BERN", "Bern", 1],
  [pattern("city: (\\w+)"), "city: Bern, no, city: Oslo", "Bern", 0],
  [pattern("city: (\\w+)"), "city: Bern", [], null],
  [pattern("^(yes|no)$", { compare: false }), "no", [], 1],
  [pattern("\\d+", { compare: true }), "1 then 2", "2", 1],
])("%j scores %j against %j as %j", async (spec, output, target, value) => {
  expect((await score(spec, output, target)).value).toBe(value);
});

test("a pattern that finds nothing to compare marks the reply as unparsed", async () => {
  expect(await score(pattern("city: (\\w+)"), "Bern", "Bern")).toMatchObject({ value: 0, extracted: null });
});

test("a pattern that would never end leaves the reply unscored", async () => {
  const result = await score(pattern("^(?:a+)+$", { timeout_ms: 20 }), `${"a".repeat(64)}!`, []);
  expect(result).toEqual({ value: null, reason: expect.stringContaining("20 ms") });
});

test.each([
  ["(?<city>\\w+)", true],
  ["\\(a\\) [(] (?:b) (?<!c)", false],
])("whether %s needs a target: %j", (source, needed) => {
  expect(needsTarget(scorerSpecSchema.parse(pattern(source)))).toBe(needed);
});

test.each([pattern("(a"), pattern("(?P<x>a)"), pattern("\\Ayes\\Z"), "pattern"])("%j is refused", (spec) => {
  expect(scorerSpecSchema.safeParse(spec).success).toBe(false);
});

test("a name replaces the type", () => {
  expect(scorerName(scorerSpecSchema.parse({ type: "exact", name: "strict" }))).toBe("strict");
});
