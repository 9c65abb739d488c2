import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { expectToSurviveKills } from "../../support/killed-pipeline.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";
import { teacher } from "../../support/teacher.ts";

const ASK = { type: "generate", model: "teacher", prompt: "{{ topic }}", as: "question" };

function about(topics: Iterable<string>, keys = {}) {
  const rows = Array.from(topics, (topic) => ({ topic }));
  return { kind: "pipeline", source: { rows }, steps: [ASK], output: "questions", ...keys };
}

async function setUp(reply?: Parameters<typeof teacher>[0], settings: string[] = []) {
  const { prompts, overrides } = await teacher(reply);
  const project = scratchFolder();
  const write = (path: string, content: string | Buffer) => {
    mkdirSync(dirname(join(project, path)), { recursive: true });
    writeFileSync(join(project, path), content);
  };
  write("tunesmith.yaml", "{}");
  const api = await serve({ configFile: join(project, "tunesmith.yaml"), overrides: [...overrides, ...settings] });
  const column = async (name: string) =>
    (await api.get("/v1/datasets/questions/rows")).data.map(({ values }: { values: never }) => values[name]);
  return { ...api, write, column, asked: () => prompts.splice(0).sort() };
}

describe("a pipeline run", () => {
  it("writes rows in the source's order, whatever order the replies come in, and traces each", async () => {
    let release = () => {};
    const lastAsked = new Promise<void>((resolve) => (release = resolve));
    const api = await setUp(async ({ prompt }) => {
      if (prompt.endsWith("cats")) await lastAsked;
      if (prompt.endsWith("owls")) release();
      return `<think>Hm.</think> ${prompt}?`;
    });
    await api.upload("topics", "topic\ncats\ndogs\nowls\n");
    const steps = [{ ...ASK, prompt: "Ask about {{ topic }}" }];
    const run = await api.run({ kind: "pipeline", source: { dataset: "topics" }, steps, output: "questions" });

    expect(run.result).toMatchObject({ counts: { written: 3, failed: 0, filtered: 0 }, partial: false });
    expect(run.progress).toMatchObject({ stage: "generating", done: 3, total: 3 });
    expect(run.spec.source.dataset).toMatch(/^topics@/);
    expect(await api.column("question")).toEqual(["Ask about cats?", "Ask about dogs?", "Ask about owls?"]);
    expect(await api.get(`/v1/datasets/${run.result.dataset}/rows/1/provenance`)).toMatchObject({
      run: run.id,
      source: `${run.spec.source.dataset} line 3`,
      calls: [
        { resolved_model: "remote:big", messages: [{ content: "Ask about dogs" }], reasoning: "Hm.", cost: 3e-5 },
      ],
    });
  });

  it("refuses at submission what could not run", async () => {
    const api = await setUp();
    api.write(".env", "KEY=secret");
    api.write(".private/notes.md", "Secret.");
    const refusals = [
      [{ steps: [ASK, { ...ASK, prompt: "{{ qestion }}" }] }, 'steps[1]: there is no column "qestion". Did you mean'],
      [{ steps: [{ ...ASK, type: "genrate" }] }, 'Did you mean "generate"?'],
      [{ steps: [{ ...ASK, model: "techer" }] }, "teacher"],
      [{ source: {} }, "give one of"],
      [{ source: { documents: ["missing.md"] } }, "no such file"],
      [{ source: { documents: [".env"] } }, "no document at .env"],
      [{ source: { documents: ["."] } }, "no document at ."],
      [{ source: { documents: [".."] } }, "outside the project"],
    ] as const;
    for (const [keys, message] of refusals) {
      const { status, body } = await api.post("/v1/runs", about("a", keys));
      expect([status, body.detail]).toEqual([422, expect.stringContaining(message)]);
    }
  });

  it("redoes only the row that was inserted, unless the cache is off", async () => {
    const api = await setUp();
    await api.run(about("aab"));
    expect(api.asked()).toEqual(["a", "a", "b"]);
    expect((await api.run(about("caab"))).result.usage).toEqual({ calls: 4, reused: 3, cost: 3e-5 });
    expect(api.asked()).toEqual(["c"]);
    await api.run(about("ab", { cache: false }));
    expect(api.asked()).toEqual(["a", "b"]);
  });

  it("redoes only the rows of the document that was edited, and none for a change of encoding", async () => {
    const api = await setUp();
    api.write("docs/a.md", "Café\nau lait");
    api.write("docs/deep/b.txt", "Bees");
    api.write("docs/empty.md", "");
    api.write("docs/logo.png", "\0");
    const spec = about("", { source: { documents: ["./docs/"] }, steps: [{ ...ASK, prompt: "{{ text }}" }] });
    expect((await api.run(spec)).result.counts).toEqual({ written: 2, failed: 0, filtered: 1 });
    expect(await api.column("path")).toEqual(["docs/a.md", "docs/deep/b.txt"]);
    api.asked();
    api.write("docs/a.md", Buffer.from("\ufeffCafé\r\nau lait\r\n", "utf16le"));
    api.write("docs/deep/b.txt", "Wasps");
    await api.run(spec);
    expect(api.asked()).toEqual(["Wasps"]);
  });

  it("redoes only the cut-off rows once max_tokens is raised, and keeps each row's own settings", async () => {
    const api = await setUp(({ prompt, max_tokens = 0 }) =>
      max_tokens < ("be".includes(prompt) ? 100 : 20) ? { cutOff: "Well" } : "Done",
    );
    const within = (max_tokens: number) => about("abcdef", { steps: [{ ...ASK, generation: { max_tokens } }] });
    const first = await api.run(within(32));
    expect(await api.column("topic")).toEqual([..."acdf"]);
    const failed = { reason: "The reply of teacher was cut off at 32 tokens. Raise max_tokens.", output_row: null };
    expect((await api.get(`/v1/runs/${first.id}/rows?status=failed`)).data).toMatchObject([failed, failed]);
    api.asked();

    const second = await api.run(within(256));
    expect(api.asked()).toEqual(["b", "e"]);
    expect(await api.list(second.id, "rows")).toMatchObject(
      [32, 256, 32, 32, 256, 32].map((max_tokens) => ({ status: "written", calls: [{ settings: { max_tokens } }] })),
    );
    expect((await api.run(within(8))).error.message).toMatch(/^No row is left: 6 failed/);
  });

  it("retries only the failed rows when resumed, even one whose reply a later step could not use", async () => {
    let faults: Record<string, string | { status: number }> = { b: "", c: { status: 400 }, d: "No tag." };
    const api = await setUp(({ prompt }) => faults[prompt] ?? `<q>${prompt}</q>`);
    const steps = [ASK, { type: "extract", column: "question", tag: "q", as: "bare" }];
    const first = await api.run(about("abcd", { steps }));
    expect(first.warnings).toEqual([expect.stringContaining("3 of 4 rows failed")]);
    api.asked();
    faults = {};
    await api.post(`/v1/runs/${first.id}/resume`, {});
    expect(await api.finished(first.id)).toMatchObject({ warnings: [], result: { counts: { written: 4 } } });
    expect(api.asked()).toEqual([..."bcd"]);
    await api.run(about("abcd", { steps }));
    expect(api.asked()).toEqual([]);
    expect(await api.column("bare")).toEqual([..."abcd"]);
  });

  it("gives two replies to two steps that ask the same thing", async () => {
    const api = await setUp(({ seed }) => String(seed));
    await api.run(about("a", { steps: [ASK, { ...ASK, as: "again" }] }));
    expect(await api.column("again")).not.toEqual(await api.column("question"));
  });

  it("makes no call for a row that a whole-set step left out", async () => {
    const api = await setUp();
    const run = await api.run(about("aba", { steps: [{ type: "deduplicate" }, ASK] }));
    expect(api.asked()).toEqual(["a", "b"]);
    expect((await api.list(run.id, "rows"))[2]).toMatchObject({ status: "filtered", step: "steps[0] deduplicate" });
  });

  it("leaves out a chat row that training would refuse", async () => {
    const api = await setUp();
    const rows = ["Hello", "<think>Hm"].map((content) => ({
      topic: "a",
      messages: [
        { role: "user", content: "Hi" },
        { role: "assistant", content },
      ],
    }));
    const run = await api.run(about("", { source: { rows } }));
    expect(await api.list(run.id, "rows")).toMatchObject([{ status: "written" }, { status: "failed", step: "output" }]);
  });

  it("marks a trial as partial, estimates the whole, and does not pay for its rows twice", async () => {
    const api = await setUp();
    const trial = await api.run(about("abcdefgh", { limit: 2 }));
    expect(trial.result.estimate).toEqual({ source_rows: 8, written: 8, calls: 8, cost: 0.00024 });
    expect((await api.get("/v1/datasets/questions")).origin).toEqual({
      type: "pipeline",
      run: trial.id,
      partial: true,
    });
    expect((await api.run(about("abcdefgh"))).result).toMatchObject({ partial: false, usage: { reused: 2 } });
  });

  it("stops when the provider is down, and carries on when resumed", async () => {
    let down = true;
    const api = await setUp(() => (down ? { status: 503 } : "Up"), ["calls.middleware=[structured_output, cost]"]);
    const topics = Array.from({ length: 100 }, (_, n) => `t${n}`);
    const run = await api.run(about(topics, { concurrency: 2 }));
    expect(run.error).toMatchObject({ code: "provider_failed", message: expect.stringContaining("20 calls in a row") });
    expect(api.asked().length).toBeLessThan(25);
    down = false;
    await api.post(`/v1/runs/${run.id}/resume`, {});
    expect((await api.finished(run.id)).result.counts).toEqual({ written: 100, failed: 0, filtered: 0 });
  });

  it("loses and duplicates no row through kill -9", { timeout: 120_000 }, async () => {
    await expectToSurviveKills(150, [200]);
  });
});
