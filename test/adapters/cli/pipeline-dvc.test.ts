import { expect, test } from "vitest";
import { parse } from "yaml";
import { withStages } from "../../../src/adapters/cli/commands/pipeline-dvc.ts";

const stages = (...names) => new Map(names.map((name) => [name, { cmd: `make ${name}`, outs: [] }]));
const OWN = "# Ours\nvars: [more.yaml]\nstages:\n  plot:\n    cmd: python plot.py # slow\n";

test("replaces the stages written before, and keeps all else", () => {
  const first = withStages(OWN, stages("old", "kept"));
  const second = withStages(first, stages("kept", "new"));
  expect(Object.keys(parse(second).stages)).toEqual(["plot", "kept", "new"]);
  expect(second).toContain("# Ours\nvars:");
  expect(second).toContain("cmd: python plot.py # slow");
  expect(withStages(second, stages("kept", "new"))).toBe(second);
});

test.each(["", "# Nothing yet\n", "stages:\n", "stages: {}\n"])("starts from %j", (text) => {
  expect(parse(withStages(text, stages("facts"))).stages.facts.cmd).toBe("make facts");
});

test.each([
  [OWN, 'a stage "plot" of your own'],
  ["stages: [", "not valid YAML"],
  ["- a", "must hold keys"],
  ["stages: [a]", "stages by name"],
])("refuses %j", (text, message) => {
  expect(() => withStages(text, stages("plot"))).toThrow(message);
});
