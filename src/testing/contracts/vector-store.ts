import { expect, test } from "vitest";
import type { Document } from "../../domain/data/retrieval/document.ts";
import type { MetadataFilter } from "../../domain/data/retrieval/filter.ts";
import { collect, paged } from "../../domain/page.ts";
import type { EmbeddedDocument, VectorStore } from "../../ports/vector-store.ts";

const doc = (id: string, vector = [1, 0, 0], metadata = {}, text = `about ${id}`): EmbeddedDocument => ({
  id,
  text,
  metadata,
  vector: Float32Array.from(vector),
});
const plain = ({ vector: _, ...rest }: EmbeddedDocument): Document => rest;
const ids = (documents: readonly Document[]): string[] => documents.map(({ id }) => id);
const X = Float32Array.of(1, 0, 0);

/** The stores that `open` gives may share a server, so each test has names of its own. */
export function vectorStoreContract(open: () => VectorStore | Promise<VectorStore>): void {
  let made = 0;
  async function setUp(documents: EmbeddedDocument[] = [], name = `c${made++}`) {
    const store = await open();
    const embedder = { name: "e", provider: "p", model: "m" };
    const collection = { name, embedder, dimensions: 3, documents: 0, revision: "0", created_at: "then" };
    await store.save(collection);
    await store.upsert(collection, documents);
    const all = (where?: MetadataFilter) => collect(paged((page) => store.list(collection, page, where)));
    return { store, collection, all };
  }

  test("a collection is saved, saved again without losing documents, and dropped with them", async () => {
    const { store, collection, all } = await setUp([doc("a")]);
    await store.save({ ...collection, changing: true });
    expect(await store.find(collection.name)).toEqual({ ...collection, changing: true });
    await store.save(collection);
    expect(await store.find(collection.name)).toEqual(collection);
    expect(ids(await all())).toEqual(["a"]);
    await store.drop(collection.name);
    expect(await store.find(collection.name)).toBeUndefined();
    expect(await store.names()).not.toContain(collection.name);
    await store.save(collection);
    expect(await all()).toEqual([]);
    expect(await store.query(collection, X, 3)).toEqual([]);
  });

  test("a query gives the nearest first, scored by cosine", async () => {
    const vectors = { far: [-1, 0, 0], near: [3, 4, 0], same: [2, 0, 0], apart: [0, 0, 1] };
    const { store, collection } = await setUp(Object.entries(vectors).map(([id, vector]) => doc(id, vector)));
    const scores = (await store.query(collection, X, 10)).map(({ id, score }) => [id, score]);
    expect(scores).toEqual(
      Object.entries({ same: 1, near: 0.6, apart: 0, far: -1 }).map(([id, score]) => [id, expect.closeTo(score, 5)]),
    );
    expect(await store.query(collection, X, 1)).toMatchObject([plain(doc("same"))]);
  });

  test("a vector of zeros is unrelated to any other", async () => {
    const { store, collection } = await setUp([doc("zero", [0, 0, 0]), doc("same")]);
    expect((await store.query(collection, X, 2)).map(({ score }) => score)).toEqual([
      expect.closeTo(1),
      expect.closeTo(0),
    ]);
    expect((await store.query(collection, new Float32Array(3), 1))[0]?.score).toBeCloseTo(0);
  });

  test("an upsert replaces the text, the vector and all the metadata, and keeps the place", async () => {
    const { store, collection, all } = await setUp([
      doc("a", [0, 1, 0], { old: 1, both: 1 }),
      doc("b", [1, 1, 0], { old: 1 }),
    ]);
    const next = [doc("b", [1, 1, 0]), doc("a", [1, 0, 0], { both: "two" }, "new")];
    await store.upsert(collection, next);
    expect(await all()).toEqual(next.toReversed().map(plain));
    expect(ids(await store.query(collection, X, 1))).toEqual(["a"]);
  });

  test.each<[MetadataFilter, string]>([
    [{}, "abcdef"],
    [{ n: 1 }, "a"],
    [{ n: "1" }, "d"],
    [{ n: true }, "e"],
    [{ n: 2.5 }, "c"],
    [{ n: { ne: 1 } }, "bcdef"],
    [{ n: { in: [2, 2.5, "1", true] } }, "bcde"],
    [{ n: { nin: [1, 2.5, "1"] } }, "bef"],
    [{ n: { gt: 1 } }, "bc"],
    [{ n: { gte: 2.1 } }, "c"],
    [{ n: { gte: 1, lt: 2.5 } }, "ab"],
    [{ n: { lte: 2 }, lang: "en" }, "a"],
    [{ lang: "EN" }, ""],
    [{ missing: 1 }, ""],
  ])("the filter %j passes %j", async (where, passed) => {
    const metadata = [{ n: 1, lang: "en" }, { n: 2, lang: "fr" }, { n: 2.5, lang: "en" }, { n: "1" }, { n: true }, {}];
    const { store, collection, all } = await setUp(metadata.map((each, i) => doc("abcdef".charAt(i), [1, i, 0], each)));
    expect(ids(await all(where)).join("")).toBe(passed);
    expect(ids(await store.query(collection, X, 2, where)).join("")).toBe(passed.slice(0, 2));
  });

  test("odd ids, keys and values come back as they went in, and can be filtered on", async () => {
    const odd = [
      "a/b?c#d",
      "'; --",
      '"\\',
      " ",
      "日本語🙂",
      "A",
      "a",
      "1",
      "01",
      "$and",
      "#id",
      "chroma:document",
      "a.b[0]",
      "x\ny",
      "é".repeat(512),
    ];
    const documents = odd.map((id) => doc(id, [1, 0, 0], { [id]: id, big: 2 ** 53 - 1, small: 0.1 }, id));
    const { store, collection, all } = await setUp(documents);
    expect(await all({ big: 2 ** 53 - 1, small: 0.1 })).toEqual(documents.map(plain));
    for (const id of odd) {
      expect(ids(await all({ [id]: id }))).toEqual([id]);
      expect(ids(await store.get(collection, [id, "absent"]))).toEqual([id]);
    }
    await store.delete(collection, [...odd.slice(1), "absent"]);
    expect(ids(await store.query(collection, X, 20))).toEqual([odd[0]]);
  });

  test("odd names are kept apart", async () => {
    const names = ["x", "X", "x.", "x-", "x-2e", "x..y", "10.0.0.1", `x${"_".repeat(99)}`];
    const each = [];
    for (const name of names) each.push(await setUp([doc(name)], name));
    for (const { store, collection, all } of each) {
      expect(ids(await all())).toEqual([collection.name]);
      expect(await store.names()).toContain(collection.name);
      expect(await store.find(`${collection.name}/?`)).toBeUndefined();
    }
  });

  test("empty batches do nothing", async () => {
    const { store, collection, all } = await setUp([doc("a")]);
    await store.delete(collection, []);
    expect(await store.get(collection, [])).toEqual([]);
    expect(ids(await all())).toEqual(["a"]);
  });

  test("a batch may be larger than the 5,461 records that Chroma takes at once", async () => {
    const documents = Array.from({ length: 6000 }, (_, i) => doc(`d${i}`, [Math.cos(i), Math.sin(i), i / 6000]));
    const { store, collection, all } = await setUp(documents);
    expect(ids(await all())).toEqual(ids(documents));
    expect(await store.get(collection, ids(documents))).toHaveLength(6000);
    await store.delete(collection, ids(documents).slice(1));
    expect(ids(await all())).toEqual(["d0"]);
  }, 60_000);

  test("a vector of the wrong dimension is refused, with the rest of its batch", async () => {
    const { store, collection, all } = await setUp();
    const refusal = { code: "invalid_data", message: expect.stringContaining("3 dimensions, and this one has 2") };
    await expect(store.upsert(collection, [doc("a"), doc("b", [1, 0])])).rejects.toMatchObject(refusal);
    await expect(store.query(collection, Float32Array.of(1, 0), 1)).rejects.toMatchObject(refusal);
    expect(await all()).toEqual([]);
  });
}
