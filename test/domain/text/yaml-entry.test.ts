import { expect, test } from "vitest";
import { parse } from "yaml";
import { withYamlEntry } from "../../../src/domain/text/yaml-entry.ts";

const NEW = "b: { model: x }";

test.each([
  ["", `models:\n  ${NEW}\n`],
  ["# only a note", `# only a note\n\nmodels:\n  ${NEW}\n`],
  ["models:   # none\n  # a: 1\nlog:  {}\n", `models:   # none\n  ${NEW}\n  # a: 1\nlog:  {}\n`],
  ["models: ~ # none", `models: # none\n  ${NEW}\n`],
  ["models: {} # none\n", `models: { ${NEW} } # none\n`],
  ['{"models": {"a": {"model": "y"}}}', `{"models": {"a": {"model": "y"}, ${NEW}}}`],
  ['{"log": {}}', `{"log": {}, models: { ${NEW} }}`],
  [
    "models:\n    a:\n        model: 'y'   # why\n\n# next\nlog: {}\n",
    `models:\n    a:\n        model: 'y'   # why\n    ${NEW}\n\n# next\nlog: {}\n`,
  ],
  [
    "models:\n  a:\n    system_prompt: |\n      one\n      # two\nlog: {}\n",
    `models:\n  a:\n    system_prompt: |\n      one\n      # two\n  ${NEW}\nlog: {}\n`,
  ],
  [
    "models:\n  # old\n  b:\n    model: y # why\n  # c\n  c: {}\n",
    `models:\n  # old\n  ${NEW} # why\n  # c\n  c: {}\n`,
  ],
])("only the entry changes in %j", (before, after) => {
  expect(withYamlEntry(before, "models", "b", { model: "x" })).toBe(after);
});

test("a value reads back as it was given, whatever YAML would make of its text", () => {
  const value = { model: "a: b, #c}", system_prompt: `one\n\n${"two ".repeat(40)}\n`, revision: "1.0", stop: ["no"] };
  const text = withYamlEntry("", "models", "123", value);
  expect(parse(text)).toEqual({ models: { 123: value } });
  expect(text.split("\n")).toHaveLength(3);
});
