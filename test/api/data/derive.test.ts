import { expect, test } from "vitest";
import { jsonl } from "../../support/chats.ts";
import { serve } from "../../support/service.ts";

async function withDatasets(files: Record<string, string>) {
  const api = await serve();
  for (const [name, content] of Object.entries(files)) await api.upload(name, content);
  const derive = (request: object) => api.post("/v1/datasets/derive", { name: "out", ...request });
  async function rows(dataset: string, ...steps: object[]) {
    expect((await derive({ sources: [{ dataset }], steps })).status).toBe(201);
    return (await api.get("/v1/datasets/out/rows?limit=1000")).data.map(({ values }) => values);
  }
  return { api, derive, rows };
}

const numbered = (count: number, from = "a") => jsonl(Array.from({ length: count }, (_, n) => ({ n, from })));

test("steps run in order, and the version records how to make it again", async () => {
  const { api, derive, rows } = await withDatasets({ ten: numbered(10) });
  const steps = [{ type: "shuffle" }, { type: "skip", count: 1 }, { type: "take", count: 3 }];
  // numpy's default_rng(0).permutation(10) starts 4, 6, 2, 7.
  expect(await rows("ten", ...steps, { type: "select", columns: ["n"] })).toEqual([{ n: 6 }, { n: 2 }, { n: 7 }]);

  const { version, origin } = await api.get("/v1/datasets/out");
  const { type, ...recipe } = origin;
  expect(type).toBe("derived");
  await api.upload("ten", numbered(5));
  expect((await derive(recipe)).body.dataset.version).toBe(version);
  expect((await derive({ ...recipe, seed: 1 })).body.dataset.version).not.toBe(version);
});

test("the parts of a split share no row and lose none", async () => {
  const { rows } = await withDatasets({ all: numbered(150) });
  const train = await rows("all", { type: "split", test_size: 0.1, keep: "train" });
  const held = await rows("all", { type: "split", test_size: 0.1, keep: "test" });
  expect([train.length, held.length, new Set([...train, ...held].map(({ n }) => n)).size]).toEqual([135, 15, 150]);
});

test("a mix is filtered before it is balanced, and a dry run says so without storing it", async () => {
  const { api, derive } = await withDatasets({ a: numbered(100), b: numbered(200, "b") });
  const sources = [
    { dataset: "a", weight: 1 },
    { dataset: "b", weight: 3, steps: [{ type: "skip", count: 10 }] },
  ];
  const request = { sources, steps: [{ type: "filter", where: [{ column: "n", op: ">=", value: 80 }] }] };
  const dry = await derive({ ...request, dry_run: true });
  expect(dry.body).toMatchObject({ dataset: null, rows: 80, sources: [{ used: 20 }, { used: 60 }] });
  expect(dry.body.steps.map(({ type, dropped }) => [type, dropped])).toEqual([
    ["skip", { "among the first 10": 10 }],
    ["filter", { "fails n >= 80": 150 }],
    ["balance", { "over its source's share": 60 }],
  ]);
  expect((await api.call("/v1/datasets/out")).status).toBeGreaterThan(400);

  await derive(request);
  const stored = (await api.get("/v1/datasets/out/rows")).data.map(({ values }) => values);
  expect(stored.filter(({ n, from }) => from === "b" && n >= 80)).toHaveLength(60);
});

test("conditions read a CSV's text as numbers, but never a blank as 0", async () => {
  const { rows } = await withDatasets({ csv: "id,score,text\n007,4.0,Refund me\n7,,hello\n8,10,  \n" });
  const cases = [
    [{ column: "score", op: "<", value: 5 }, ["007"]],
    [{ column: "score", op: "=", value: 4 }, ["007"]],
    [{ column: "id", op: "=", value: "7" }, ["7"]],
    [{ column: "id", op: "not_in", value: ["7", 8] }, ["007"]],
    [{ column: "text", op: "contains", value: "REFUND" }, ["007"]],
    [{ column: "text", op: "empty" }, ["8"]],
  ];
  for (const [condition, ids] of cases) {
    expect((await rows("csv", { type: "filter", where: [condition] })).map(({ id }) => id)).toEqual(ids);
  }
});

test("dedupe keeps the first, ignoring key order, and case and spacing unless told not to", async () => {
  const written = [
    { q: "Hi you", a: 1 },
    { a: 1, q: "Hi you" },
    { q: " hi  YOU", a: 1 },
    { q: "Hi you", a: 2 },
  ];
  const { rows } = await withDatasets({ d: jsonl(written) });
  expect(await rows("d", { type: "dedupe" })).toEqual([written[0], written[3]]);
  expect(await rows("d", { type: "dedupe", exact: true })).toHaveLength(3);
  expect(await rows("d", { type: "dedupe", columns: ["q"] })).toEqual([written[0]]);
});

test("a think policy drops what breaks it, and strip rewrites replies alone", async () => {
  const replies = ["<think>3+4</think>7", "7", "<think>3+4"];
  const chat = (content: string) => ({
    messages: [
      { role: "user", content: "<think>?" },
      { role: "assistant", content },
    ],
  });
  const { rows } = await withDatasets({
    chats: jsonl(replies.map(chat)),
    table: jsonl(replies.map((answer) => ({ answer }))),
  });
  expect(await rows("chats", { type: "think", policy: "require" })).toEqual(replies.slice(0, 1).map(chat));
  expect(await rows("chats", { type: "think", policy: "allow" })).toEqual(replies.slice(0, 2).map(chat));
  expect(await rows("chats", { type: "think", policy: "strip" })).toEqual([chat("7"), chat("7")]);
  const strip = { type: "think", policy: "strip", columns: ["answer"] };
  expect(await rows("table", strip, { type: "dedupe" })).toEqual([{ answer: "7" }]);
});

test("a bad recipe is refused with its reason, and stores nothing", async () => {
  const { api, derive } = await withDatasets({ a: numbered(3) });
  const cases = [
    [{ steps: [{ type: "select", columns: ["frm"] }] }, 'Did you mean "from"?'],
    [
      {
        steps: [
          { type: "select", columns: ["n"] },
          { type: "dedupe", columns: ["from"] },
        ],
      },
      'no column "from"',
    ],
    [{ steps: [{ type: "think", policy: "strip" }] }, "not chats"],
    [{ steps: [{ type: "skip", count: 3 }] }, "No row is left after the skip step"],
    [{ sources: [{ dataset: "a", weight: 1 }, { dataset: "a" }] }, "every source a weight"],
  ] as const;
  for (const [request, detail] of cases) {
    expect((await derive({ sources: [{ dataset: "a" }], ...request })).body.detail).toContain(detail);
  }
  expect((await api.get("/v1/datasets")).data).toHaveLength(1);
});

test("steps find a column whatever each source's letter case, and name cells that are not numbers", async () => {
  const api = await serve();
  await api.upload("sheet", "Text;Score\na;5\nb;4,5\nc;1\n");
  await api.upload("log", '{"text": "d", "score": 4}\n');
  const { body } = await api.post("/v1/datasets/derive", {
    name: "good",
    sources: [{ dataset: "sheet" }, { dataset: "log" }],
    steps: [
      { type: "filter", where: [{ column: "score", op: ">=", value: 4 }] },
      { type: "select", columns: ["text"] },
    ],
  });
  expect(body.steps[0].dropped).toEqual({ "score is not a number": 1, "fails score >= 4": 1 });
  expect((await api.get("/v1/datasets/good/rows")).data.map(({ values }) => values)).toEqual([
    { text: "a" },
    { text: "d" },
  ]);
});
