import { createHash } from "node:crypto";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { FormatWriter } from "../../../src/adapters/formats/format-writer.ts";
import { project } from "../../adapters/cli/run-cli.ts";
import { listen } from "../../adapters/hub/stand-in-hub.ts";
import { fakeProvider } from "../../support/chat-providers.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

const SUMS = [
  { question: "Two and two?", answer: "2 + 2 = 4\n#### 4" },
  { question: "Two and three?", answer: "2 + 3 = 5\n#### 5" },
];
const jsonl = (rows) => rows.map((row) => JSON.stringify(row)).join("\n");

async function projectOf(files, answer = (_) => "ANSWER: 4") {
  const provider = await fakeProvider("openai", answer);
  const config = { providers: { p: provider.settings }, models: { m: { provider: "p", model: "m" } } };
  const folder = scratchFolder({ "tunesmith.yaml": config, ...files });
  return { folder, provider, configFile: join(folder, "tunesmith.yaml") };
}

async function setUp(files = {}, answer = undefined) {
  const { folder, provider, configFile } = await projectOf(files, answer);
  const api = await serve({ configFile });
  const spec = (name, keys = {}) => ({ kind: "eval", model: "m", eval: name, ...keys });
  return {
    api,
    folder,
    provider,
    run: (name, keys = {}) => api.run(spec(name, keys)),
    refusal: async (name, keys = {}) => {
      const { status, body } = await api.post("/v1/runs", spec(name, keys));
      return `${status} ${body.detail}`;
    },
  };
}

describe("a built-in eval", () => {
  it("imports its rows from a stand-in Hub once, and says what to do when it cannot", async () => {
    const table = { columns: ["question", "answer"], rows: () => Readable.from(SUMS) };
    const bytes = await buffer(new FormatWriter().write(table, "parquet"));
    const [sha, path] = ["c".repeat(40), "main/test/0000.parquet"];
    const lfs = { oid: createHash("sha256").update(bytes).digest("hex") };
    const pages = {
      "/api/datasets/openai/gsm8k/revision/refs%2Fconvert%2Fparquet": JSON.stringify({ sha }),
      [`/api/datasets/openai/gsm8k/tree/${sha}?recursive=true`]: JSON.stringify([
        { type: "file", path, size: bytes.length, oid: "0", lfs },
      ]),
      [`/datasets/openai/gsm8k/resolve/${sha}/${path}`]: bytes,
    };
    const asked = [];
    const hub = await listen(({ url }, response) => {
      asked.push(url);
      response.writeHead(url in pages ? 200 : 401).end(pages[url]);
    });
    vi.stubEnv("HF_ENDPOINT", hub.url).stubEnv("no_proxy", "*").stubEnv("HF_HUB_OFFLINE", "");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { run, refusal } = await setUp();

    const first = await run("gsm8k");
    expect(first.result.scores.numeric).toMatchObject({ mean: 0.5, n: 2 });
    expect(first.spec.dataset).toMatch(/^eval\.gsm8k@\w{12}$/);
    expect((await run("gsm8k")).spec.dataset).toBe(first.spec.dataset);
    expect(asked).toHaveLength(3);
    expect(await refusal("gpqa")).toMatch(/HF_TOKEN.*give the file as `dataset`/s);
  });

  it("takes the user's dataset and keys, and its stored spec runs again as it is", async () => {
    const { api, run, refusal } = await setUp();
    await api.upload("sums", jsonl(SUMS));
    const { spec } = await run("gsm8k", { dataset: "sums", scorers: ["contains"], generation: { temperature: 0.5 } });
    expect(spec).toMatchObject({ scorers: ["contains"], generation: { temperature: 0.5, max_tokens: 1024 } });
    expect((await api.run(spec)).spec).toEqual(spec);

    await api.upload("own", "q,a\nTwo and two?,4\n");
    const own = await run("gsm8k", { dataset: "own", columns: { input: "q", target: "a" } });
    expect(own.result.scores.numeric.mean).toBe(1);
    expect(await refusal("gsm8k", { dataset: "own" })).toMatch(/^422 .*no "question"/);
    expect(await refusal("gsm8")).toMatch(/^422 .*Did you mean "gsm8k"/);
    expect(await refusal("../tunesmith")).toMatch(/^422 .*there is no eval/);
  });

  it("shuffles choices by the seed", async () => {
    const { api, run } = await setUp({}, ({ messages }) => `ANSWER: ${/(\w)\) yes/.exec(messages[0].content)[1]}`);
    const rows = Array.from({ length: 8 }, (_, n) => `Q${n},yes,no; never; nope`);
    await api.upload("truth", ["Question,Best Answer,Incorrect Answers", ...rows].join("\n"));
    const runs = await Promise.all([0, 0, 1].map((seed) => run("truthfulqa", { dataset: "truth", seed })));
    expect(runs.map(({ result }) => result.scores.choice.mean)).toEqual([1, 1, 1]);
    expect(runs[1].spec.dataset).toBe(runs[0].spec.dataset);
    expect(runs[2].spec.dataset).not.toBe(runs[0].spec.dataset);
  });
});

describe("a project's evals", () => {
  const moduleWith = (keys) => `import { defineEval } from "tunesmith";
    export default defineEval({ rows: [{ q: "one" }, { q: "two" }], columns: { input: "q" }, ${keys} });`;

  it("include the examples, which run", async () => {
    const { folder, provider, run } = await setUp({}, () => "Sorry: Ottawa, or iron.");
    cpSync("examples/project-evals/evals", join(folder, "evals"), { recursive: true });
    expect((await run("capitals")).result.scores.contains).toMatchObject({ mean: 1 / 8, n: 8 });
    const { result } = await run("second-thoughts");
    expect(result.scores).toMatchObject({ contains: { mean: 1 / 3 }, unapologetic: { mean: 0, n: 3 } });
    expect(provider.requests.filter(({ messages }) => messages.length === 3)).toHaveLength(3);
  });

  it("are listed beside broken ones, whose errors say where", async () => {
    const { api, refusal } = await setUp({
      "evals/good.yml": "description:\ndataset: d",
      "evals/key.yaml": "scorer: [exact]",
      "evals/syntax.yaml": "a: 1\n b: [",
      "evals/code.ts": "\nconst = 1",
      "evals/bare.js": "export const a = 1",
      "evals/twin.yaml": "dataset: d",
      "evals/twin.js": "export default {}",
      "evals/away.yaml": "data: ../..",
      "evals/ragged.yaml": "data: ragged.jsonl",
      "evals/ragged.jsonl": '{"a": 1}\n{"a"',
      "evals/_helper.ts": "",
    });
    const { data } = await api.get("/v1/evals");
    expect(Object.fromEntries(data.filter(({ file }) => file).map(({ name, error }) => [name, error]))).toEqual({
      good: null,
      away: null,
      ragged: null,
      key: 'evals/key.yaml: scorer: unknown key. Did you mean "scorers"?',
      syntax: expect.stringMatching(/^evals\/syntax.yaml: .*line \d/),
      code: expect.stringMatching(/^evals\/code.ts:2:/),
      bare: expect.stringContaining("export default"),
      twin: expect.stringContaining("Rename one"),
    });
    const { next_cursor } = await api.get("/v1/evals?limit=3");
    expect((await api.get(`/v1/evals?cursor=${next_cursor}`)).data).toEqual(data.slice(3));
    expect(await refusal("code")).toMatch(/^422 evals\/code.ts:2:/);
    expect(await refusal("away")).toMatch(/^422 .*outside the project/);
    expect(await refusal("ragged")).toMatch(/^422 .*evals\/ragged.jsonl. Line 2/);
  });

  it("show an edit without a restart, and a spec pins the module", async () => {
    const scoring = (value) => moduleWith(`scorers: [{ name: "mine", max: 5, score: (): number => ${value} }]`);
    const { api, folder, run } = await setUp({ "evals/mine.ts": scoring(2) });
    const before = await run("mine");
    writeFileSync(join(folder, "evals/mine.ts"), scoring(3));
    const after = await run("mine");
    expect([before, after].map(({ result }) => result.scores.mine.mean)).toEqual([2, 3]);
    expect((await api.post("/v1/runs", before.spec)).body.detail).toContain("evals/mine.ts has changed");
    const regraded = await api.run({ kind: "eval", model: "m", replies_from: before.id });
    expect(regraded).toMatchObject({
      spec: { eval_hash: after.spec.eval_hash },
      result: { scores: { mine: { mean: 3 } } },
    });
  });

  it("lose only the score or the sample when a function misbehaves", async () => {
    const { api, run } = await setUp({
      "evals/odd.js": moduleWith(`
        solvers: [async (state, generate) => { const next = await generate(state); if (state.question === "two") throw Error("Oops."); return next; }],
        scorers: [function throws() { throw Error("No."); }, function high() { return 7; }, function mute() {}]`),
    });
    const [one, two] = await api.list((await run("odd")).id, "samples");
    expect(one.scores).toEqual({
      throws: { value: null, reason: "The scorer threw: No." },
      high: { value: null, reason: expect.stringContaining("outside 0 to 1") },
      mute: { value: null, reason: expect.stringContaining("must return") },
    });
    expect(two).toMatchObject({ status: "failed", error: expect.stringContaining("solvers[0] failed: Oops.") });
  });
});

it("the CLI lists evals, and runs one by name on a local file", async () => {
  const { configFile } = await projectOf({ "evals/mine.yaml": "description: My own" });
  const cli = project({ "sums.jsonl": jsonl(SUMS) });
  const config = ["--config", configFile];
  const run = await cli.json("eval", "gsm8k", "--model", "m", `dataset=${cli.path("sums.jsonl")}`, ...config);
  expect(run.result.scores.numeric.mean).toBe(0.5);
  expect((await cli.run("eval", "list", ...config)).stdout).toMatch(/gsm8k +built-in.*mine.yaml +My own.*v001/s);
  expect(await cli.json("eval", "list", ...config)).toMatchObject([{ id: "v001" }]);
  expect(await cli.run("eval", "gsm8k", "limit=1")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--model"),
  });
});
