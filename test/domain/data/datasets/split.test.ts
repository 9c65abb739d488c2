import { expect, it } from "vitest";
import { likelyColumns } from "../../../../src/domain/data/datasets/likely-columns.ts";
import { splitRows } from "../../../../src/domain/data/datasets/split.ts";
import { Pcg64 } from "../../../../src/domain/random.ts";

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const split = (keys, size, seed = 0) => splitRows(keys, size, seed, keys);
const valuesOf = (rows, pick) => new Set(rows.map(pick));

it("never parts a question or a group, and loses no row", () => {
  for (let seed = 0; seed < 200; seed++) {
    const random = new Pcg64(seed);
    const below = (limit) => Math.floor(random.random() * limit);
    const keys = times(40 + below(100), () => ({
      questions: [`q${below(80)}`],
      group: below(4) === 0 ? `g${below(30)}` : undefined,
      label: `l${below(1 + (seed % 7))}`,
    }));
    const { train, test } = split(keys, 0.2, seed);
    expect(new Set([...train, ...test]).size).toBe(keys.length);
    expect(train.length + test.length).toBe(keys.length);
    expect(test.length).toBeGreaterThan(0);
    expect(test.length).toBeLessThanOrEqual(Math.round(0.2 * keys.length));
    const [asked, groups] = [valuesOf(train, (row) => row.questions[0]), valuesOf(train, (row) => row.group)];
    expect(test.filter(({ questions, group }) => asked.has(questions[0]) || (group && groups.has(group)))).toEqual([]);
  }
});

it("keeps a chat with the shorter chat that it continues, but not with every chat that opens alike", () => {
  const keys = times(20, (i) => [{ questions: ["hi", `hi ${i}`] }, { questions: ["hi", `hi ${i}`, `hi ${i} more`] }]);
  const { test } = split(keys.flat(), 10);
  expect(test).toHaveLength(10);
  expect(valuesOf(test, (row) => row.questions[1]).size).toBe(5);
});

it("holds out each label in proportion, and never a label's only row", () => {
  const sizes = { common: 140, usual: 40, rare: 19, single: 1 };
  const keys = Object.entries(sizes).flatMap(([label, size]) =>
    times(size, (i) => ({ questions: [label + i], label })),
  );
  for (let seed = 0; seed < 50; seed++) {
    const { test } = split(keys, 0.1, seed);
    expect(test).toHaveLength(20);
    for (const [label, size] of Object.entries(sizes)) {
      const count = test.filter((row) => row.label === label).length;
      expect(Math.abs(count - size / 10)).toBeLessThan(size === 1 ? 0.5 : 1.5);
    }
  }
});

it("holds out one whole question if each has more rows than were asked for", () => {
  const keys = times(24, (i) => ({ questions: [`q${i % 3}`] }));
  expect(split(keys, 2).test).toHaveLength(8);
});

it("splits by row where every row asks the same", () => {
  const keys = times(10, (i) => ({ questions: ["write a poem"], label: `poem ${i}` }));
  expect(split(keys, 3).test).toHaveLength(3);
});

it("finds the question of a table with names that it does not know", () => {
  const row = { "N°": "1", Date: "2024-01-02", Texte: "Je suis débité deux fois", Catégorie: "facture" };
  expect(likelyColumns(Object.keys(row), [row])).toEqual({ input: "Texte", target: "Catégorie" });
  const chinese = { 编号: "7", 问题: "我被重复扣款了", 类别: "账单" };
  expect(likelyColumns(Object.keys(chinese), [chinese])).toEqual({ input: "问题", target: "类别" });
});

it("passes over a column that is blank", () => {
  const row = { prompt: "What is it?", input: "", response: "A cat" };
  expect(likelyColumns(Object.keys(row), [row])).toEqual({ input: "prompt", target: "response" });
});

it("does not join chats by a greeting that nearly all begin with", () => {
  const keys = [{ questions: ["hi"] }, ...times(99, (i) => ({ questions: ["hi", `hi ${i}`] }))];
  expect(split(keys, 0.2).test).toHaveLength(20);
});

it("keeps a document in the system message on one side where the user always asks the same", () => {
  const { train, test } = split(
    times(100, (i) => ({ questions: ["summarise"], system: `document ${i % 25}` })),
    0.2,
  );
  expect(test).toHaveLength(20);
  expect(test.filter(({ system }) => valuesOf(train, (row) => row.system).has(system))).toEqual([]);
});
