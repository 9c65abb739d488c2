/** What fuzzing, and reading the parsers beside it, has found. Each crashed, or took from seconds to years. */

import { expect, test } from "vitest";
import { faultOf } from "./campaign.ts";
import { TARGETS } from "./targets.ts";

const nested = (open: string, close: string) => `${open.repeat(30_000)}1${close.repeat(30_000)}`;

const [PARQUET] = TARGETS.Parquet.samples;

test.for([
  ["Parquet", "a wrong byte in a page's header", Buffer.from(PARQUET).fill(0x40, 224, 225)],
  ["text files", "a line that ends in spaces", `a${" ".repeat(60_000)}x`],
  ["text files", "comments that can be split in many ways", `${"// ".repeat(40)}x`],
  ["CSV and TSV", "rows that are not as wide as the first", `Title\na,b\n${"1,2\n".repeat(60_000)}`],
  ["JSONL", "quotes in a string that is never closed", `{"id": 007, "a": "${'\\"'.repeat(100_000)}`],
  ["JSONL", "arguments inside arguments", nested('{"arguments":', "}")],
  ["tool cells", "deep JSON inside a cell", `[{"name": "f", "parameters": ${nested("[", "]")}}]`],
  ["JSON in replies", "deep JSON under a recursive schema", nested("[", "]")],
  ["think tags", "a long run of padding", `<think>a${" ".repeat(200_000)}`],
  ["chunks", "many headings", "#\n\n".repeat(100_000)],
  ["chunks", "a long fence with more after it", `${"`".repeat(100_000)}a\`${"a".repeat(100_000)}`],
  ["verdicts", "tags that are never closed", "<reason>".repeat(50_000)],
  ["IFEval", "line separators", "\u2028".repeat(70_000)],
  ["overrides", "a very deep key", `${"a.".repeat(30_000)}b=1`],
  ["overrides", "a value that holds itself", "a=&x [*x]"],
  ["chat streams", "an event that is not JSON", "data: {\n\n"],
  ["chat streams", "an event that is null", "data: null\n\n"],
])("%s: %s", async ([name, , input]) => {
  expect(await faultOf(TARGETS[name], Buffer.from(input))).toBeUndefined();
});
