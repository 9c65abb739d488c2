import { expect, test } from "vitest";
import { NearDuplicateIndex } from "../../../../src/domain/data/pipelines/steps/near-duplicate-index.ts";
import { unitVector } from "../../../../src/domain/models/embedding-model.ts";
import { fillUniform } from "../../../../src/domain/random.ts";

const COUNT = 1500;
const noise = (seed: number) => unitVector(fillUniform(new Float32Array(128), 1, [seed]));
const moved = (vector, distance: number, seed: number) =>
  unitVector(noise(seed).map((x, i) => vector[i] + distance * x));

test.each([
  ["spread out", 0.9, 100, 0.44],
  ["all in one tight cluster", 0.995, 0.2, 0.09],
])(
  "finds pairs just above the threshold among vectors that are %s, and no others",
  (_, threshold, spread, distance) => {
    const originals = Array.from({ length: COUNT }, (_, i) => moved(noise(0), spread, 1 + i));
    const copies = originals.slice(0, 300).map((vector, i) => moved(vector, distance, 1 + COUNT + i));
    const search = () => {
      const index = new NearDuplicateIndex(threshold);
      return [...originals, ...copies].map((vector) => index.findOrKeep(vector));
    };
    const found = search();
    expect(found.slice(0, COUNT).filter(Boolean)).toEqual([]);
    const pairs = found.slice(COUNT).filter((twin, i) => twin?.index === i && twin.cosine >= threshold);
    expect(pairs.length).toBeGreaterThan(0.95 * copies.length);
    expect(search()).toEqual(found);
  },
);

test("reads few of the kept vectors for each new one", () => {
  const read = new Set();
  const index = new NearDuplicateIndex(0.9);
  for (let i = 0; i < 200; i++) {
    const values = [...noise(i)];
    index.findOrKeep(new Proxy(values, { get: (target, key) => read.add(i) && target[key] }));
  }
  read.clear();
  expect(index.findOrKeep(moved(noise(150), 0.1, 999))?.index).toBe(150);
  expect([...read]).toEqual([150]);
});

test("vectors of zeros are all kept, and do not shift the numbers of the others", () => {
  const index = new NearDuplicateIndex(0.9);
  for (let i = 0; i < 100; i++) expect(index.findOrKeep(new Float32Array(128))).toBeUndefined();
  index.findOrKeep(noise(1));
  expect(index.findOrKeep(noise(1))?.index).toBe(100);
});
