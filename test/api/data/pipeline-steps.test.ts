import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, it, onTestFinished } from "vitest";
import { BUILTIN_EMBEDDER } from "../../../src/domain/models/embedding-model.ts";
import { chatRow, jsonl } from "../../support/chats.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

/** A project whose models `a` and `b` answer as `reply` says, and refuse the request where it gives nothing. */
async function setUp(reply) {
  const asked: string[] = [];
  const provider = createServer(async (request, response) => {
    const { model, messages, seed } = await json(request);
    asked.push(messages.at(-1).content);
    const content = reply(asked.at(-1), model, seed);
    response.writeHead(content ? 200 : 400, { "content-type": "application/json" });
    const choices = [{ message: { content }, finish_reason: "stop" }];
    response.end(JSON.stringify(content ? { choices } : { error: { message: "Not this one." } }));
  });
  await once(provider.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void provider.close());

  const project = scratchFolder();
  const write = (name, text) => writeFileSync(join(project, name), text);
  const config = {
    providers: { cloud: { type: "openai", base_url: `http://127.0.0.1:${provider.address().port}/v1` } },
    models: { a: { provider: "cloud", model: "a" }, b: { provider: "cloud", model: "b" } },
  };
  write("tunesmith.yaml", JSON.stringify(config));
  const api = await serve({ configFile: join(project, "tunesmith.yaml") });
  async function pipeline(source, steps, rest = {}) {
    const { id, error, result } = await api.run({ kind: "pipeline", source, steps, output: "made", ...rest });
    expect(error).toBeNull();
    return { id, ...result, rows: await rowsOf(result.dataset) };
  }
  const rowsOf = async (ref) => (await api.get(`/v1/datasets/${ref}/rows`)).data.map(({ values }) => values);
  return { api, asked, write, pipeline, rowsOf };
}

it("does not join replies to different prompts when one model fails on a row", async () => {
  const { api, pipeline } = await setUp((text, model) => (model === "b" && text === "p2" ? null : `${model}:${text}`));
  const { id, counts, rows } = await pipeline({ rows: [{ q: "p1" }, { q: "p2" }, { q: "p3" }] }, [
    { type: "pairs", input: "q", chosen: { model: "a" }, rejected: { model: "b" } },
  ]);

  expect(counts).toEqual({ written: 2, failed: 1, filtered: 0 });
  expect(rows.map(({ prompt, chosen, rejected }) => [prompt, chosen, rejected].map(([m]) => m.content))).toEqual([
    ["p1", "a:p1", "b:p1"],
    ["p3", "a:p3", "b:p3"],
  ]);
  const failed = (await api.list(id, "samples")).filter(({ status }) => status === "failed");
  expect(failed).toMatchObject([{ values: { q: "p2" }, reason: expect.stringContaining("Not this one") }]);
});

it("builds a whole dataset from a document in one job, with each row linked to its paragraph", async () => {
  const { asked, write, pipeline } = await setUp((text) => `Here you go:\n1. Why ${text}?\n2. When ${text}?`);
  const paragraphs = ["returns take 30 days", "refunds go to your card", "sale items are final"];
  const make = () =>
    pipeline({ documents: ["returns.md"] }, [
      { type: "chunk" },
      { type: "generate", model: "a", prompt: "{{ chunk }}", as: "reply" },
      { type: "extract", column: "reply", format: "list", as: "question" },
      { type: "expand", column: "question" },
      { type: "chat", input: "question", reply: "chunk", keep: ["path", "chunk_line"] },
    ]);

  write("returns.md", paragraphs.join("\n\n"));
  expect((await make()).rows).toEqual(
    paragraphs.flatMap((text, index) =>
      ["Why", "When"].map((word) => ({
        path: "returns.md",
        chunk_line: 2 * index + 1,
        ...chatRow(`${word} ${text}?`, text),
      })),
    ),
  );

  write("returns.md", `\uFEFF${["postage is free", ...paragraphs].join("\r\n\r\n")}`);
  expect((await make()).counts.written).toBe(8);
  expect(asked.slice(3)).toEqual(["postage is free"]);
});

it("repairs every row with the same flaw by one instruction, after a preview, and keeps the old version", async () => {
  const { api, asked, pipeline, rowsOf } = await setUp((text) => text.split("Certainly! ").at(-1));
  const clean = Array.from({ length: 22 }, (_, n) => chatRow(`Question ${n}`, `Answer ${n}`));
  const flawed = clean.map((row, n) => (n < 20 ? chatRow(`Question ${n}`, `Certainly! Answer ${n}`) : row));
  const old = `support@${(await api.upload("support", jsonl(flawed))).body.version}`;
  const where = [{ column: "messages", op: "contains", value: "Certainly!" }];
  const steps = [{ type: "rewrite", model: "a", column: "messages", instruction: "Remove the opener.", where }];

  const preview = await pipeline({ dataset: "support" }, steps, { limit: 3, output: "preview" });
  expect(preview).toMatchObject({ partial: true, counts: { written: 3 } });
  expect(clean).toEqual(expect.arrayContaining(preview.rows));

  await pipeline({ dataset: "support" }, steps, { output: "support" });
  expect(await rowsOf("support")).toEqual(clean);
  expect(await rowsOf(old)).toEqual(flawed);
  expect(asked).toHaveLength(20);
});

it("gives each copy of a row its own draw", async () => {
  const { pipeline } = await setUp((_text, _model, seed) => `draw ${seed}`);
  const { rows } = await pipeline({ rows: [{ q: "Hi" }] }, [
    { type: "expand", copies: 3 },
    { type: "generate", model: "a", prompt: "{{ q }}", as: "reply" },
  ]);
  expect(new Set(rows.map(({ reply }) => reply)).size).toBe(3);
});

it("filters, and drops near duplicates by their embeddings", async () => {
  const { pipeline } = await setUp(() => null);
  const texts = ["How do I return a jacket I bought?", "", "How do I return a jacket that I bought?", "Opening hours"];
  const { rows } = await pipeline({ rows: texts.map((q) => ({ q })) }, [
    { type: "filter", where: [{ column: "q", op: "not_empty" }] },
    { type: "deduplicate", threshold: 0.8, embedder: BUILTIN_EMBEDDER },
  ]);
  expect(rows).toEqual([{ q: texts[0] }, { q: texts[3] }]);
});

it("refuses a JSON Schema that cannot be used, before the run starts", async () => {
  const { api } = await setUp(() => null);
  const steps = [{ type: "extract", column: "q", format: "json", schema: { type: "objekt" }, as: "value" }];
  const spec = { kind: "pipeline", source: { rows: [{ q: "{}" }] }, steps, output: "made" };
  await expect(api.run(spec)).rejects.toThrow("steps[0].schema: The JSON schema cannot be used");
  expect((await api.get("/v1/runs")).data).toEqual([]);
});

it("traces an output to its embedder, and to the collection that was searched", async () => {
  const { api, pipeline } = await setUp(() => null);
  await api.post("/v1/collections", { name: "notes", embedder: BUILTIN_EMBEDDER });
  await api.post("/v1/collections/notes/documents", { documents: ["Cats nap."] });
  await pipeline({ rows: [{ q: "Cats?" }] }, [
    { type: "deduplicate", threshold: 0.8, embedder: BUILTIN_EMBEDDER },
    { type: "retrieve", collection: "notes", query: "{{ q }}" },
  ]);
  const { revision } = await api.get("/v1/collections/notes");
  expect((await api.get("/v1/lineage?name=made")).from[0].from).toMatchObject([
    { type: "model", role: "embedding", name: BUILTIN_EMBEDDER },
    { type: "collection", name: "notes", facts: { revision } },
  ]);
});
