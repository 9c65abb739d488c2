import fc from "fast-check";
import { expect, test } from "vitest";
import { ThinkSplitter } from "../../../src/adapters/providers/reply-builder.ts";

function split(pieces) {
  const parts = { reasoning: "", text: "" };
  const splitter = new ThinkSplitter(({ type, text }) => {
    parts[type] += text;
  });
  for (const piece of pieces) splitter.push(piece);
  splitter.flush();
  return parts;
}

test.each([
  ["\n<think>\na < b\n</think>\n\nYes ", "a < b", "Yes "],
  ["<think>cut sh", "cut sh", ""],
  [" Use <think> tags</think>", "", " Use <think> tags</think>"],
  ["<thin", "", "<thin"],
])("%j", (whole, reasoning, text) => {
  expect(split([whole])).toEqual({ reasoning, text });
});

test("where a stream is cut makes no difference", () => {
  const words = fc.array(fc.constantFrom("<think>", "</think>", "</th", "<", " ", "\n", "a"));
  const property = fc.property(words, (pieces) => {
    const whole = pieces.join("");
    expect(split(pieces)).toEqual(split([whole]));
    expect(split([...whole])).toEqual(split([whole]));
  });
  fc.assert(property, { seed: 6, numRuns: 1000 });
});
