import { describe, expect, it } from "vitest";
import { safetensorsFiles } from "../../../src/adapters/engine/weights/safetensors.ts";
import { FitTimer } from "../../../src/domain/tuning/fit-timer.ts";
import { fitNearest } from "../../../src/domain/tuning/nearest/fit-nearest.ts";
import { buildInvertedIndex } from "../../../src/domain/tuning/nearest/inverted-index.ts";
import { loadNearest, NEAREST_FORMAT } from "../../../src/domain/tuning/nearest/nearest-index.ts";
import { embeddedRows, ODD_TEXTS, topicRows, unhurried } from "../../support/topics.ts";

const plain = (text: string) => ({ text, vectors: [] });
const answered = (pairs) => pairs.map(([text, target]) => ({ ...plain(text), target }));
const mean = (values) => values.reduce((sum, value) => sum + Number(value), 0) / values.length;
const accuracy = (index, rows) => mean(rows.map((row) => index.predict(row).text === row.target));

describe("fitNearest", () => {
  const commands = answered([
    ["list the files", "ls"],
    ["list the files", "ls"],
    ["list the hidden files", "ls -a"],
    ["show the date", "date"],
    ["显示当前目录", "pwd"],
  ]);

  it("copies the most similar row's target, and lists each neighbour once", async () => {
    const index = await fitNearest(commands, { hasLabels: false }, unhurried());
    expect(index.predict(plain("List hidden files"))).toEqual({ text: "ls -a" });
    expect(index.predict(plain("当前目录是什么")).text).toBe("pwd");
    expect(index.neighbours(plain("list the files"), 3).map(({ target }) => target)).toEqual(["ls", "ls -a", "date"]);
    expect(index.neighbours(plain("date"), 100)).toHaveLength(4);
    for (const text of ODD_TEXTS) expect(["ls", "ls -a", "date", "pwd"]).toContain(index.predict(plain(text)).text);
  });

  it("prefers a target that equally similar rows agree on, unless one row has the very text", async () => {
    const rows = answered([
      ["count lines in a", "rm everything"],
      ["count lines in b", "wc -l b.txt"],
      ["count lines in c", "wc -l c.txt"],
      ["count lines in d", "wc -l d.txt"],
    ]);
    for (const seed of [0, 1, 2, 3]) {
      const index = await fitNearest(rows, { hasLabels: false }, unhurried(seed));
      expect(index.predict(plain("count lines in")).text).toMatch(/^wc -l/);
      expect(index.predict(plain("count lines in a")).text).toBe("rm everything");
    }
  });

  it("outvotes wrong labels, and is as sure as it is right", async () => {
    const index = await fitNearest(topicRows(450, { noise: 0.3 }), { hasLabels: true }, unhurried());
    const fresh = topicRows(450, { seed: 1, noise: 0.3 });
    const predictions = fresh.map((row) => index.predict(row));
    const right = mean(predictions.map(({ text }, i) => text === fresh[i].target));
    expect(right).toBeGreaterThan(0.75);
    expect(Math.abs(mean(predictions.map(({ probabilities }) => probabilities[0].probability)) - right)).toBeLessThan(
      0.06,
    );
    for (const { text, probabilities } of predictions) expect(probabilities[0].label).toBe(text);
  });

  it("uses embeddings, and predicts the same once it is stored and loaded", async () => {
    const index = await fitNearest(embeddedRows(150), { hasLabels: true }, unhurried());
    const fresh = embeddedRows(30, 1);
    expect(accuracy(index, fresh)).toBeGreaterThan(0.95);
    const { config, tensors } = index.save();
    const loaded = loadNearest({
      config: JSON.parse(JSON.stringify(config)),
      tensors: safetensorsFiles.decode(safetensorsFiles.encode(tensors), "weights"),
    });
    expect(fresh.map((row) => loaded.predict(row))).toEqual(fresh.map((row) => index.predict(row)));
    const names = Object.keys({ ...config, ...tensors });
    expect(names.filter((name) => !NEAREST_FORMAT.includes(`\`${name}\``))).toEqual(["version"]);
  });

  it("works with one empty row or no time, and rejects with no rows or when cancelled", async () => {
    const one = await fitNearest(answered([["", "only"]]), { hasLabels: true }, unhurried());
    const { config, tensors } = one.save();
    const stored = { config, tensors: safetensorsFiles.decode(safetensorsFiles.encode(tensors), "weights") };
    expect(loadNearest(stored).predict(plain("x")).probabilities).toEqual([{ label: "only", probability: 1 }]);
    const hurried = await fitNearest(topicRows(300), { hasLabels: true }, { ...unhurried(), secondsLeft: () => 0 });
    expect(accuracy(hurried, topicRows(30, { seed: 1 }))).toBeGreaterThan(0.9);
    await expect(fitNearest([], { hasLabels: true }, unhurried())).rejects.toThrow("no training rows");
    const signal = AbortSignal.abort(new Error("stopped"));
    await expect(fitNearest(commands, { hasLabels: false }, { ...unhurried(), signal })).rejects.toThrow("stopped");
  });
});

describe("InvertedIndex", () => {
  it("gives exact products when a query has too many postings to read in full", async () => {
    const ids = Int32Array.from({ length: 800 }, (_, id) => id);
    const vectors = Array.from({ length: 1000 }, (_, row) => {
      const own = ids.filter((id) => (id + row) % 10 !== 0);
      return { ids: own, values: new Float32Array(own.length).fill(row) };
    });
    const index = await buildInvertedIndex(vectors, ids.length, new FitTimer(unhurried()));
    const partial = new Float32Array(vectors.length);
    const product = index.search({ ids, values: new Float32Array(ids.length).fill(1) }, partial);
    expect(partial[7]).toBeLessThan(720 * 7);
    expect([1, 7, 999].map(product)).toEqual([720, 720 * 7, 720 * 999]);
  });
});
