import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

const { packages } = JSON.parse(readFileSync("package-lock.json", "utf8"));

test("every locked package supports Node 20", () => {
  // A range allows Node 20 if one of its alternatives names it, or starts below it and has no end.
  const allows20 = (range: string) =>
    range.split("||").some((part) => {
      const major = Number(/\d+/.exec(part)?.[0] ?? 20);
      return major === 20 || (major < 20 && part.includes(">") && !part.includes("<"));
    });
  const tooNew = Object.keys(packages).filter((path) => !allows20(packages[path].engines?.node ?? "*"));
  expect(tooNew).toEqual([]);
});
