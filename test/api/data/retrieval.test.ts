import { expect, test } from "vitest";
import { tinyModelFiles } from "../../../src/adapters/engine/builtin-tiny.ts";
import { JsonTokenizer } from "../../../src/adapters/tokenizers/json-tokenizer.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { project } from "../../adapters/cli/run-cli.ts";
import { configFile, fakeProvider } from "../../support/chat-providers.ts";
import { serve } from "../../support/service.ts";

const PERU = { id: "pe", text: "The capital of Peru is Lima.", metadata: { topic: "places" } };
const WHALES = { id: "wh", text: "Blue whales eat krill.", metadata: { topic: "animals" } };
const QUESTION = "What is the capital of Peru?";
const AT = "/v1/collections/facts";

async function setUp(options = {}) {
  const api = await serve(options);
  const empty = (await api.post("/v1/collections", { name: "facts", embedder: "builtin/hash" })).body;
  const add = async (...documents) => (await api.post(`${AT}/documents`, { documents })).body;
  const { revision } = await add(PERU, WHALES);
  await api.upload("questions", `q,a\n${QUESTION},Lima\n`);
  const refusal = async (spec) => (await api.post("/v1/runs", spec)).body.detail;
  return { ...api, empty, add, revision, refusal };
}

test("documents are added, found, filtered and deleted, and the revision follows the content", async () => {
  const api = await setUp();
  const query = async (body) => (await api.post(`${AT}/query`, { text: QUESTION, ...body })).body.data;
  expect(await query({})).toMatchObject([PERU, WHALES]);
  expect(await query({ min_score: 0.5 })).toMatchObject([PERU]);
  expect(await query({ k: 1, where: { topic: "animals" } })).toMatchObject([WHALES]);
  expect((await api.get(`${AT}/documents?where={"topic":"places"}`)).data).toEqual([PERU]);

  expect(await api.add(WHALES, PERU)).toMatchObject({ unchanged: 2, revision: api.revision });
  const edited = await api.add({ ...PERU, metadata: {} }, "A third.", "A third.");
  expect(edited).toMatchObject({ added: 1, replaced: 1, unchanged: 1, documents: 3 });
  expect(edited.revision).not.toBe(api.revision);
  await api.add(PERU);
  const left = await api.post(`${AT}/delete`, { where: { topic: { nin: ["places", "animals"] } } });
  expect(left.body).toMatchObject({ deleted: 1, documents: 2, revision: api.revision });
  expect((await api.post(`${AT}/delete`, { ids: ["pe", "pe", "wh", "no"] })).body).toEqual({
    ...api.empty,
    deleted: 2,
  });
  await api.call(AT, { method: "DELETE" });
  expect((await api.get("/v1/collections")).data).toEqual([]);
});

test("bad requests say where, and change nothing", async () => {
  const api = await setUp();
  await api.upload("gaps", '{"text": "fine"}\n{"text": " "}\n');
  for (const [path, body, detail] of [
    ["/v1/collections", { name: "facts", embedder: "builtin/hash" }, "exists already"],
    ["/v1/collections/fact/query", { text: "x" }, 'Did you mean "facts"?'],
    [`${AT}/query`, { text: "x", where: { n: { gtee: 1 } } }, "where.n.gtee: unknown key"],
    [`${AT}/delete`, { where: {} }, "would delete every document"],
    [`${AT}/documents`, { documents: ["fine", "a\0b"] }, "documents[1]: this has a NUL"],
    [`${AT}/documents`, { documents: [PERU, { ...PERU, text: "other" }] }, "documents[1].id: an earlier"],
    [`${AT}/documents`, { dataset: "questions" }, 'column: the dataset has no column "text"'],
    [`${AT}/documents`, { dataset: "gaps" }, "Line 2"],
  ])
    expect((await api.post(path, body)).body.detail).toContain(detail);
  expect((await api.get(AT)).revision).toBe(api.revision);
});

test("after concurrent writes, and one that was cut short, the revision is that of what is stored", async () => {
  let store;
  const api = await setUp({ rebind: (container) => (store = container.get(TOKENS.vectorStore)) });
  await Promise.all(["one", "two", "three"].map((text) => api.add({ id: "x", text })));
  expect((await api.get(AT)).documents).toBe(3);
  const remove = store.delete.bind(store);
  store.delete = async (collection) => {
    await remove(collection, ["x"]);
    throw new Error("Cut short.");
  };
  expect((await api.post(`${AT}/delete`, { ids: ["x", "pe"] })).status).toBe(500);
  expect(await api.get(AT)).toMatchObject({ documents: 2, revision: api.revision });
});

test("the CLI adds a file's rows, and filters on a table's numbers", async () => {
  const cli = project({
    "notes.csv": "\ufeffid,Text,year\r\na,red apples,2019\r\nb,green apples,2024\r\nc,whales,2024\r\n",
  });
  await cli.run("collections", "create", "notes", "--embedder", "builtin/hash");
  expect((await cli.run("collections", "add", "notes", cli.path("notes.csv"), "--id-column", "id")).stdout).toContain(
    "3 added",
  );
  expect(
    await cli.json("collections", "query", "notes", "red apples", "-k", "1", "--where", "year: {gte: 2020}"),
  ).toMatchObject([{ id: "b", metadata: { year: 2024 } }]);
  expect(await cli.json("collections", "delete", "notes", "--where", "year: 2024")).toMatchObject({ deleted: 2 });
});

test("the retrieve solver shows the model the nearest passages of a pinned revision", async () => {
  const reader = await fakeProvider("openai", ({ messages }) => /is (\w+)\./.exec(messages[0].content)?.[1] ?? "?");
  const config = { providers: { p: reader.settings }, models: { reader: { provider: "p", model: "m" } } };
  const api = await setUp({ configFile: configFile(config) });
  const spec = (options) => ({
    kind: "eval",
    model: "reader",
    dataset: "questions",
    columns: { input: "q", target: "a" },
    scorers: ["exact"],
    solvers: [{ type: "retrieve", collection: "facts", k: 1, ...options }],
  });
  const run = await api.run(spec({}));
  expect(run.result.scores.exact.mean).toBe(1);
  expect(reader.requests[0].messages[0].content).toBe(
    `Use these passages to answer.\n\n[1] ${PERU.text}\n\n${QUESTION}`,
  );
  expect(run.spec.solvers[0].collection).toBe(`facts@${api.revision}`);

  expect(await api.refusal(spec({ collection: "fact" }))).toContain("solvers[0].collection: There is no collection");
  expect(await api.refusal(spec({ where: { topic: "x" } }))).toContain("solvers[0].where: no document");
  expect(await api.refusal(spec({ query: "{{ qq }}" }))).toContain("which the row lacks");
  await api.add("More.");
  expect(await api.refusal(run.spec)).toContain("has changed since revision");
});

test("the search tool answers a policy's calls", async () => {
  const tokenizer = new JsonTokenizer(JSON.parse(tinyModelFiles()["tokenizer.json"]));
  const close = async () => {};
  const sample = async ({ prompt, count }) =>
    Array.from({ length: count }, (_, n) => {
      const chat = tokenizer.decode(prompt);
      const call = `<tool_call>\n${JSON.stringify({ name: "search", arguments: { query: [QUESTION, " "][n] } })}\n</tool_call>`;
      const reply = chat.includes("<tool_response>") ? (/Peru is (\w+)/.exec(chat)?.[1] ?? "?") : call;
      const tokens = tokenizer.encode(`${reply}<|im_end|>`);
      return { tokens, logprobs: tokens.map(() => -1), stopReason: "stop" };
    });
  const forward = async (data) => ({ loss: 0, logprobs: data.map(({ targets }) => targets.map(() => -1)) });
  const trainer = {
    forward,
    forwardBackward: forward,
    optimStep: async () => ({}),
    snapshot: async () => ({ sample, close }),
    close,
    save: async (name) => ({ statePath: name, samplerPath: name }),
  };
  const backend = { describe: async () => ({ contextLength: 4096 }), openTrainer: async () => trainer, close };
  const api = await setUp({
    rebind: (container) => container.rebind(TOKENS.backends).toConstantValue(new Map([["local", backend]])),
  });
  const spec = (collection) => ({
    kind: "grpo",
    base_model: "builtin/tiny",
    renderer: "qwen3_instruct",
    dataset: "questions",
    columns: { input: "q", target: "a" },
    rewards: ["exact"],
    group_size: 2,
    environment: { type: "tools", tools: [{ type: "search", collection, k: 1 }] },
  });
  const run = await api.run(spec("facts"));
  expect(run.spec.environment.tools[0].collection).toBe(`facts@${api.revision}`);
  const episodes = await api.list(run.id, "samples");
  expect(
    episodes.map(({ messages, reward }) => [messages.find(({ role }) => role === "tool").content, reward]),
  ).toEqual([
    [`[1] ${PERU.text}`, 1],
    ["Nothing was found.", 0],
  ]);
  expect(await api.refusal(spec("nope"))).toContain("environment.tools[0].collection: There is no collection");
});

test("the retrieve step adds passages, leaves out rows that find none, and records the revision", async () => {
  const api = await setUp();
  await api.upload("asked", `q,n\n${QUESTION},1\nzzz,2\n`);
  const spec = (options) => ({
    kind: "pipeline",
    source: { dataset: "asked" },
    output: "grounded",
    steps: [
      { type: "retrieve", collection: "facts", query: "{{ q }}", min_score: 0.5, matches_as: "found", ...options },
    ],
  });
  const run = await api.run(spec({}));
  expect(run.result.counts).toMatchObject({ written: 1, filtered: 1 });
  expect(run.spec.inputs.collections).toEqual({ facts: api.revision });
  expect((await api.get("/v1/datasets/grounded/rows")).data).toMatchObject([
    { values: { context: `[1] ${PERU.text}`, found: [PERU] } },
  ]);
  expect(await api.refusal(spec({ collection: "nope" }))).toContain("steps[0].collection: There is no collection");

  await api.add({ ...PERU, text: "The capital of Peru is big." });
  expect(
    (
      await api.post("/v1/runs", {
        kind: "sft",
        base_model: "builtin/tiny",
        dataset: "grounded",
        columns: { input: "q", target: "context" },
      })
    ).body.detail,
  ).toContain('the collection "facts" changed');
  await api.run(spec({}));
  expect((await api.get("/v1/datasets/grounded/rows")).data[0].values.context).toContain("big");
});
