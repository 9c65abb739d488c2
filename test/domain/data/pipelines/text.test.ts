import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { chunksOf } from "../../../../src/domain/data/pipelines/steps/chunk.ts";
import { listedIn, taggedIn } from "../../../../src/domain/data/pipelines/steps/extract.ts";
import { jsonIn } from "../../../../src/domain/text/json.ts";

const GUIDE =
  "# Shop\n\n## Returns\nThirty days.\n\nKeep the café's receipt.\n\n---\n\n## Code\n\n```\n# a\n\nb\n```\n";
const cut = (text, by, size = 2000, overlap = 0) => chunksOf(text, { by, size, overlap });

describe("chunks", () => {
  it("gives each paragraph its headings and line, and keeps fenced code whole", () => {
    expect(cut(GUIDE, "paragraph")).toEqual([
      { text: "Thirty days.", heading: "Shop > Returns", line: 4 },
      { text: "Keep the café's receipt.", heading: "Shop > Returns", line: 6 },
      { text: "```\n# a\n\nb\n```", heading: "Shop > Code", line: 12 },
    ]);
  });

  it("makes no section of a bare heading", () => {
    expect(cut(GUIDE, "heading").map(({ line }) => line)).toEqual([3, 10]);
  });

  it.each(["paragraph", "heading", "size"])("by %s does not depend on how the file was saved", (by) => {
    const saved = [
      `\uFEFF${GUIDE}`,
      GUIDE.replaceAll("\n", "\r\n"),
      GUIDE.replaceAll("\n", "\r"),
      GUIDE.replaceAll("\n", " \t\n"),
      GUIDE.normalize("NFD"),
      GUIDE.trimEnd(),
    ];
    for (const text of saved) expect(cut(text, by, 30, 8)).toEqual(cut(GUIDE, by, 30, 8));
  });

  it("overlaps by whole words", () => {
    const texts = cut("one two three four five six", "size", 16, 6).map(({ text }) => text);
    expect(texts).toEqual(["one two three", "three four five", "five six"]);
  });

  it("loses nothing, splits no character and keeps to the size", () => {
    const texts = fc.array(fc.constantFrom("word", " ", ". ", "\n", "\n\n", "😀", "語"), { size: "large" });
    fc.assert(
      fc.property(texts, fc.integer({ min: 20, max: 60 }), fc.nat(10), (parts, size, overlap) => {
        const text = parts.join("");
        for (const chunk of cut(text, "size", size, overlap)) {
          expect(chunk.text.length > 0 && chunk.text.length <= size && chunk.text.isWellFormed()).toBe(true);
        }
        const joined = cut(text, "size", size).map((chunk) => chunk.text);
        expect(joined.join("").replace(/\s/g, "")).toBe(text.replace(/\s/g, ""));
      }),
      { seed: 1 },
    );
  });
});

describe("extraction", () => {
  it("reads tags, and refuses an unclosed one", () => {
    expect(taggedIn('In <fact> tags:\n<fact n="1"> a\nb </fact><FACT>c</FACT><facts>', "fact")).toEqual(["a\nb", "c"]);
    expect(taggedIn("<fact>a<fact>b</fact>", "fact")).toBeUndefined();
    expect(taggedIn("<fact>a</fact><fact>b", "fact")).toBeUndefined();
  });

  it("reads lists as models write them", () => {
    expect(listedIn('Sure!\n\n1. "Why?"\n2) **How?**\n   - and when\n\nHope it helps.')).toEqual([
      "Why?",
      "**How?**\n- and when",
    ]);
    expect(listedIn("Two facts:\r\n3.5 is a number\r\n-1 too")).toEqual(["3.5 is a number", "-1 too"]);
  });

  it("finds JSON amid talk, but not a piece of broken JSON", () => {
    expect(jsonIn('Here [1]:\n```json\n{"a": 1}\n```')?.trim()).toBe('{"a": 1}');
    expect(jsonIn('Here: {"a": [1]}. Done')).toBe('{"a": [1]}');
    expect(jsonIn('[{"a": 1}, {"a"')).toBeUndefined();
  });
});
