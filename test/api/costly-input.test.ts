import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { configFile, fakeProvider } from "../support/chat-providers.ts";
import { jsonl } from "../support/chats.ts";
import { serve } from "../support/service.ts";
import { tinyFolder } from "../support/tiny-folder.ts";
import { CHATML } from "../support/toy-model.ts";

const PATTERN = "^(\\w+\\s?)+$";
/** The pattern takes years to find that this does not match. */
const SENTENCE = "The quick brown fox jumps over the lazy dog and runs far away!";
const SCHEMA = { type: "object", properties: { a: { type: "string", pattern: PATTERN } } };
const COLUMNS = { input: "q", target: "a" };
const user = (content) => ({ role: "user", content });

async function withEchoModel(models = {}) {
  const { settings, requests } = await fakeProvider("openai", ({ messages }) => messages.at(-1).content);
  const file = configFile({ providers: { echo: settings }, models });
  return { ...(await serve({ configFile: file })), requests, project: dirname(file) };
}

describe("a pattern that backtracks", () => {
  it("fails only its own row of a pipeline", async () => {
    const api = await serve();
    const rows = [SENTENCE, "Fine words", "?"].map((a) => ({ text: JSON.stringify({ a }) }));
    const steps = [{ type: "extract", column: "text", format: "json", schema: SCHEMA, as: "json" }];
    const { id, result } = await api.run({ kind: "pipeline", source: { rows }, steps, output: "made" });
    expect(result.counts).toMatchObject({ written: 1, failed: 2 });
    const samples = JSON.stringify(await api.list(id, "samples"));
    expect(samples).toContain("took too long");
    expect(samples).toContain("must match pattern");
  });

  it("fails a chat without paying for repairs", async () => {
    const api = await withEchoModel();
    const { status, body } = await api.post("/v1/chat/completions", {
      model: "echo:any",
      messages: [user(JSON.stringify({ a: SENTENCE }))],
      response_format: { type: "json_schema", json_schema: { name: "s", schema: SCHEMA } },
    });
    expect([status, body.error.message]).toEqual([400, expect.stringContaining("nested repeats")]);
    expect(api.requests).toHaveLength(1);
  });

  it("leaves only its own sample unscored", async () => {
    const api = await withEchoModel();
    await api.upload("d", jsonl([SENTENCE, "Fine words"].map((q) => ({ q, a: "" }))));
    const scorers = [{ type: "pattern", pattern: PATTERN, compare: false, timeout_ms: 300 }];
    const { id } = await api.run({ kind: "eval", model: "echo:any", dataset: "d", columns: { input: "q" }, scorers });
    expect((await api.list(id, "samples")).map(({ scores }) => scores.pattern)).toEqual([
      { value: null, reason: expect.stringContaining("over 300 ms") },
      { value: 1 },
    ]);
  });
});

describe("long text", () => {
  it("is refused as a chat before it is tokenized, when it cannot fit", async () => {
    const api = await serve();
    const { body } = await api.post("/v1/chat/completions", {
      model: "builtin/tiny",
      messages: [user("a".repeat(600_000))],
    });
    expect(body.error.message).toMatch(/at least \d+ tokens, which leaves no room in the model's context of 4096/);
  });

  it("is refused as a chat of too many messages", async () => {
    const api = await serve();
    const request = { model: "builtin/tiny", messages: Array(10_001).fill(user("Hi")) };
    expect((await api.post("/v1/chat/completions", request)).body.error.message).toContain("at most 10,000 messages");
    expect((await api.post("/v1/render", request)).body.detail).toContain("at most 10,000 messages");
  });

  it("is skipped in training, with its line, and the other rows are trained", async () => {
    const api = await serve();
    await api.upload(
      "d",
      jsonl([
        { q: "Hi", a: "Yes" },
        { q: "x".repeat(600_000), a: "No" },
        { q: "Long", a: "y".repeat(40_000) },
      ]),
    );
    const spec = { kind: "sft", base_model: "builtin/tiny", dataset: "d", columns: COLUMNS, max_length: 64, epochs: 1 };
    const { status, warnings } = await api.run({ ...spec, test_size: 0 });
    expect(status).toBe("succeeded");
    expect(warnings).toContainEqual(expect.stringContaining("Skipping 1 row (line 2)"));
    expect(warnings).toContainEqual(expect.stringContaining("cuts off the end of the reply in 1 row (line 3)"));
  });

  it("has the same tokens in the pool as short text has in place", async () => {
    const api = await serve();
    const render = async (text) =>
      (await api.post("/v1/render", { model: "builtin/tiny", messages: [user(text)] })).body.tokens;
    const short = await render("z");
    const z = "z".charCodeAt(0);
    expect(await render("z".repeat(40_000))).toEqual(
      short.flatMap((token) => (token === z ? Array(40_000).fill(z) : token)),
    );
  });
});

describe("a template that never ends", () => {
  it.each([
    ["nested loops", "{% for i in range(100000) %}{% for j in range(100000) %}{% endfor %}{% endfor %}", "steps"],
    [
      "loops over one list",
      "{% set r = range(900) %}{% for i in r %}{% for j in r %}{% for k in r %}{% endfor %}{% endfor %}{% endfor %}",
      "steps",
    ],
    [
      "a text that doubles",
      "{% set n = namespace(s='ab') %}{% for i in range(40) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
      "steps",
    ],
    ["a flood of text", `{% for i in range(300) %}${"x".repeat(1000)}{% endfor %}`, "text"],
  ])("is refused as a model's chat template: %s", async (_, loops, what) => {
    const model = tinyFolder([], { "chat_template.jinja": loops + CHATML });
    const api = await withEchoModel({ odd: { provider: "local", model } });
    const { body } = await api.post("/v1/render", { model: "odd", messages: [user("Hi")] });
    expect(body).toMatchObject({ code: "unsupported_model", detail: expect.stringContaining(`far more ${what}`) });
  });

  it("is refused as a prompt", async () => {
    const api = await withEchoModel();
    mkdirSync(join(api.project, "prompts"));
    writeFileSync(
      join(api.project, "prompts/p.md"),
      "{% for i in range(100000) %}{% for j in range(100000) %}{% endfor %}{% endfor %}",
    );
    expect((await api.get("/v1/prompts/p@dev")).detail).toContain("prompts/p.md: it takes over 2 s to build");
  });
});

describe("settings that multiply", () => {
  it("refuses rows that each have their own key", async () => {
    const api = await serve();
    const rows = (count) => jsonl(Array.from({ length: count }, (_, i) => ({ [`key${i}`]: 1 })));
    expect((await api.upload("wide", rows(2000))).status).toBe(201);
    const { status, body } = await api.upload("wider", rows(2001));
    expect([status, body.detail]).toEqual([413, expect.stringMatching(/^Line 2001: .* limit of 2000 columns/)]);
  });

  it("refuses too many copies at submission", async () => {
    const api = await serve();
    const steps = Array(3).fill({ type: "expand", copies: 10_000 });
    const { body } = await api.post("/v1/runs", {
      kind: "pipeline",
      source: { rows: [{ a: 1 }] },
      steps,
      output: "made",
    });
    expect(body.detail).toContain("steps[1].copies: this could make 100,000,000 rows");
  });

  it("refuses a template that repeats a long cell at submission, in an eval and in a pipeline", async () => {
    const api = await withEchoModel();
    await api.upload(
      "d",
      jsonl([
        { q: "Short", a: "1" },
        { q: "word ".repeat(200_000), a: "2" },
      ]),
    );
    const solvers = [{ type: "prompt_template", template: "{{ prompt }}".repeat(1000) }];
    const steps = [{ type: "generate", model: "echo:any", prompt: "{{ q }}".repeat(1000), as: "b" }];
    for (const spec of [
      { kind: "eval", model: "echo:any", dataset: "d", columns: COLUMNS, scorers: ["exact"], solvers },
      { kind: "pipeline", source: { dataset: "d" }, steps, output: "made" },
    ]) {
      const { status, body } = await api.post("/v1/runs", spec);
      expect([status, body.detail]).toEqual([422, expect.stringMatching(/line 2.*limit of 8,000,000 characters/i)]);
    }
    expect(api.requests).toEqual([]);
  });
});
