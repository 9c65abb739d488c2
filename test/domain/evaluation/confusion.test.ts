import { Readable } from "node:stream";
import { expect, it } from "vitest";
import { range } from "../../../src/domain/collections.ts";
import { confusionOf } from "../../../src/domain/evaluation/confusion.ts";

const confusion = (scorer, rows) =>
  confusionOf(
    () =>
      Readable.from(
        rows.map(([target, output, score = { value: 0 }]) => ({ target, output, scores: { [scorer]: score } })),
      ),
    scorer,
  );

it("stays small when thousands of replies are no class", async () => {
  const found = await confusion(
    "exact",
    range(12_000).map((row) => ["yes", row % 10 ? `Reply ${row}` : "Maybe"]),
  );
  expect(found.classes).toMatchObject([{ support: 12_000, predicted: 0, taken_for: [{ label: null, count: 12_000 }] }]);
  expect(found.unexpected.count).toBe(12_000);
  expect(found.unexpected.commonest[0]).toEqual({ text: "maybe", count: 1200 });
  expect(JSON.stringify(found).length).toBeLessThan(2000);
});

it("goes by the answer that the scorer read, and leaves out samples without a score", async () => {
  const { n, classes } = await confusion("choice", [
    ["A", "It is B.", { value: 0, extracted: "B" }],
    ["B", "(b)", { value: 1, extracted: "B" }],
    [["A", "B"], "B", { value: 1, extracted: "B" }],
    ["C", "C", { value: null }],
  ]);
  expect([n, classes]).toMatchObject([
    3,
    [
      { label: "A", recall: 0 },
      { label: "B", support: 2, precision: 2 / 3 },
    ],
  ]);
});

it("refuses targets that are not classes", async () => {
  await expect(confusion("f1", [["word ".repeat(50), "word"]])).rejects.toThrow("over 200 characters");
  await expect(
    confusion(
      "exact",
      range(10_001).map((row) => [String(row), ""]),
    ),
  ).rejects.toThrow("over 10,000");
});
