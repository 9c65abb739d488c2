import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { ChromaVectorStore } from "../../../src/adapters/vectors/chroma-vector-store.ts";
import { vectorSettingsSchema } from "../../../src/app/config/service-settings.ts";
import { listen } from "../providers/stand-ins.ts";

// The limits that Chroma Cloud publishes. The contract runs on a real Chroma, which has none, in test/reference.

const longest = (texts = []) => Math.max(0, ...texts.map((text) => Buffer.byteLength(String(text))));
const LIMITS = [
  ["Number of records", 300, (body) => body.ids?.length],
  ["Limit value", 300, (body) => body.limit],
  ["Number of results", 300, (body) => body.n_results],
  ["ID size (bytes)", 128, (body) => longest(body.ids)],
  ["Document size (bytes)", 16_384, (body) => longest(body.documents)],
  ["Size of metadata value", 256, (body) => longest(Object.values(body.metadata ?? body.new_metadata ?? {}))],
];

const COLLECTION = {
  name: "support-articles",
  embedder: { name: "多语言".repeat(40), provider: "local", model: "acme/embedder", revision: "a".repeat(40) },
  dimensions: 2,
  documents: 0,
  revision: "0123456789abcdef",
  created_at: "2026-01-01T00:00:00.000Z",
};
const X = Float32Array.of(1, 0);
const doc = (id, text = "text") => ({ id, text, metadata: { id: "mine" } });
const embedded = (documents) => documents.map((each) => ({ ...each, vector: X }));

/** A server with room for one collection. It knows no filters and no distances. */
async function standIn({ limits = LIMITS, metadata, records = new Map() } = {}) {
  const columns = (ids) => ({
    ids,
    documents: ids.map((id) => records.get(id).text),
    metadatas: ids.map((id) => records.get(id).metadata),
  });
  const actions = {
    upsert: (body) =>
      body.ids.map((id, i) => records.set(id, { text: body.documents[i], metadata: body.metadatas[i] })),
    delete: ({ ids }) => ids.map((id) => records.delete(id)),
    get: ({ ids, offset, limit }) =>
      columns(ids?.filter((id) => records.has(id)) ?? [...records.keys()].slice(offset, offset + limit)),
    query: ({ n_results }) => {
      const { ids, documents, metadatas } = columns([...records.keys()].slice(0, n_results));
      return { ids: [ids], documents: [documents], metadatas: [metadatas], distances: [ids.map(() => 0)] };
    },
  };
  const server = createServer(async (request, response) => {
    const answer = (status, value) => response.writeHead(status).end(JSON.stringify(value));
    const body = request.method === "GET" ? {} : await json(request);
    const action = request.url.split("/").at(-1);
    const [name, limit, usage] = limits.find(([, limit, usage]) => usage(body) > limit) ?? [];
    if (name) {
      const what = `'${name}' exceeded quota limit for action '${action}'`;
      const message = `Quota exceeded: ${what}: current usage of ${usage(body)} exceeds limit of ${limit}`;
      return answer(422, { error: "ChromaError", message });
    }
    if (actions[action]) return answer(200, actions[action](body));
    metadata = body.metadata ?? body.new_metadata ?? metadata;
    return metadata ? answer(200, { id: "c", metadata }) : answer(404, { error: "NotFoundError" });
  });
  const store = new ChromaVectorStore(
    vectorSettingsSchema.parse({ type: "chroma", base_url: await listen(server) }),
    {},
  );
  onTestFinished(() => store.close());
  await store.save(COLLECTION);
  return store;
}

test("a collection is kept, though its description is longer than a metadata value may be", async () => {
  expect(await (await standIn()).find(COLLECTION.name)).toEqual(COLLECTION);
});

test("a batch and a page may hold more than 300 documents", async () => {
  const store = await standIn();
  const documents = Array.from({ length: 1250 }, (_, i) => doc(`d${i}`));
  await store.upsert(COLLECTION, embedded(documents));

  const first = await store.list(COLLECTION, { limit: 1000 });
  expect(first.data).toEqual(documents.slice(0, 1000));
  const rest = await store.list(COLLECTION, { limit: 250, cursor: first.next_cursor });
  expect(rest).toEqual({ data: documents.slice(1000), next_cursor: null });
});

test.each([`https://example.com/${"a".repeat(200)}`, "語".repeat(43), "sha256:0"])(
  "the id %s is kept, replaced, found and deleted",
  async (id) => {
    const store = await standIn();
    await store.upsert(COLLECTION, embedded([doc(id), doc(`${id}2`)]));
    await store.upsert(COLLECTION, embedded([doc(id, "new")]));

    expect(await store.get(COLLECTION, [id])).toEqual([doc(id, "new")]);
    expect(await store.query(COLLECTION, X, 5)).toMatchObject([doc(id, "new"), doc(`${id}2`)]);
    await store.delete(COLLECTION, [id]);
    expect((await store.list(COLLECTION, { limit: 5 })).data).toEqual([doc(`${id}2`)]);
  },
);

test("a long id in a collection from an earlier version is still the same document", async () => {
  const id = "a".repeat(200);
  const records = new Map([[id, { text: "old", metadata: null }]]);
  const store = await standIn({ limits: [], metadata: { tunesmith: JSON.stringify(COLLECTION) }, records });

  await store.upsert(COLLECTION, embedded([doc(id, "new")]));

  expect((await store.list(COLLECTION, { limit: 5 })).data).toEqual([doc(id, "new")]);
});

test("what is past another limit is refused with that limit, and the config is not blamed", async () => {
  const store = await standIn();
  const refusal = (limit) => ({
    code: "invalid_data",
    message: expect.stringMatching(`limit of ${limit}.*raise it.$`),
  });
  await expect(store.upsert(COLLECTION, embedded([doc("a", "x".repeat(20_000))]))).rejects.toMatchObject(
    refusal(16_384),
  );
  await expect(store.query(COLLECTION, X, 301)).rejects.toMatchObject(refusal(300));
});
