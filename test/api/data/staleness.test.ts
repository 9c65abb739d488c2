import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { fakeTerminal, runCli } from "../../adapters/cli/run-cli.ts";
import { fakeProvider } from "../../support/chat-providers.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

const FACTS = `source: { documents: [documents] }
steps:
  - { type: generate, model: teacher, prompt: "Ask: {{ text }}", as: question }
`;
const CHATS = `import { definePipeline } from "tunesmith";
import { shout } from "./_shout.ts";
export default definePipeline({
  source: { dataset: "facts" },
  steps: [(row) => ({ ...row, answer: shout(row.text) }), { type: "chat", input: "question", reply: "answer" }],
});
`;
const SFT = { kind: "sft", base_model: "builtin/tiny", max_steps: 1 };

async function project(files = {}, answer = ({ messages }) => `${messages.map(({ content }) => content).join(" ")}?`) {
  const provider = await fakeProvider("openai", answer);
  const config = (teacher = {}) =>
    stringify({
      providers: { fake: provider.settings },
      models: { teacher: { provider: "fake", model: "big", prompt: "persona@dev", ...teacher } },
    });
  const folder = scratchFolder({
    "tunesmith.yaml": config(),
    "prompts/persona.md": "Be brief.",
    "documents/a.md": "Ants dig.\nThey do.",
    "documents/b.md": "Bees hum.",
    "pipelines/facts.yaml": FACTS,
    "pipelines/chats.ts": CHATS,
    "pipelines/_shout.ts": "export const shout = (text) => text.toUpperCase();",
    ...files,
  });
  const path = (name) => join(folder, name);
  const write = (name, text) => writeFileSync(path(name), text);
  const options = { configFile: path("tunesmith.yaml"), dataDir: path(".tunesmith") };
  let api = await serve(options);
  const status = async () => (await api.get("/v1/pipelines/status")).data;
  return {
    api,
    path,
    write,
    status,
    requests: provider.requests,
    run: (name, more = {}) => api.run({ kind: "pipeline", name, ...more }),
    why: async () => Object.fromEntries((await status()).map((s) => [s.output, s.reasons.map(({ kind }) => kind)])),
    async reconfigure(teacher) {
      await api.close();
      write("tunesmith.yaml", config(teacher));
      api = await serve(options);
    },
    async cli(...args) {
      const { terminal, written } = fakeTerminal();
      const flags = ["--config", options.configFile, "--data-dir", options.dataDir];
      return { code: await runCli([...args, ...flags], terminal), ...written };
    },
  };
}

test("says why an output is out of date, and what that does to those made from it", async () => {
  const { run, why, write, path, status, requests, reconfigure } = await project();
  expect((await status()).map(({ name, state }) => `${name} ${state}`)).toEqual(["facts never_run", "chats never_run"]);
  await run("facts");
  await run("chats");
  const fresh = { facts: [], chats: [] };
  expect(await why()).toEqual(fresh);

  for (const [file, change, expected] of [
    ["pipelines/facts.yaml", (text) => `# Why\nconcurrency: 2\nnote: hi\n${text}`, fresh],
    ["pipelines/chats.ts", (text) => text.replaceAll("\n", "\r\n"), fresh],
    ["documents/a.md", (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`, fresh],
    ["pipelines/facts.yaml", (text) => text.replace("Ask", "Query"), { facts: ["spec"], chats: ["upstream"] }],
    ["pipelines/_shout.ts", (text) => text.replace("Upper", "Lower"), { facts: [], chats: ["module"] }],
    ["prompts/persona.md", () => "Be long.", { facts: ["prompt"], chats: ["upstream"] }],
    ["documents/b.md", () => "Bees sting.", { facts: ["document"], chats: ["upstream"] }],
    ["pipelines/chats.ts", () => "export default {", { facts: [], null: ["error"], chats: ["error"] }],
  ]) {
    const before = readFileSync(path(file), "utf8");
    write(file, change(before));
    expect(await why(), file).toEqual(expected);
    write(file, before);
  }

  write("documents/c.md", "Cats nap.");
  rmSync(path("documents/b.md"));
  const [facts, chats] = await status();
  expect(facts.reasons.map(({ message }) => message)).toEqual([
    "documents/b.md was removed",
    "documents/c.md was added",
  ]);
  expect(chats.remedies).toEqual(["tunesmith pipeline run facts", "tunesmith pipeline run chats"]);
  await run("facts");
  expect(requests).toHaveLength(3);
  expect(await why()).toEqual({ facts: [], chats: ["dataset"] });

  await reconfigure({ model: "bigger", temperature: 0.5 });
  expect((await why()).facts).toEqual(["model", "model"]);
});

test("a rerun that gives the same rows makes them fresh", async () => {
  const { run, why, write } = await project({}, () => "Why?");
  const first = await run("facts");
  write("prompts/persona.md", "Be long.");
  expect((await run("facts")).result.dataset).toBe(first.result.dataset);
  expect((await why()).facts).toEqual([]);
});

test("a whole spec follows its source's name, unless it chose an older version", async () => {
  const { api, why } = await project();
  const steps = [{ type: "generate", model: "teacher", prompt: "{{ topic }}", as: "question" }];
  const { body: old } = await api.upload("topics", '{"topic":"ants"}');
  await api.run({ kind: "pipeline", source: { dataset: "topics" }, steps, output: "follows" });
  await api.upload("topics", '{"topic":"bees"}');
  await api.run({ kind: "pipeline", source: { dataset: `topics@${old.version}` }, steps, output: "pinned" });
  expect(await why()).toMatchObject({ follows: ["dataset"], pinned: [] });
});

test("training refuses stale or partial data, even through a mix, unless it is allowed or resumed", async () => {
  const { api, run, write, cli, path } = await project({ "sft.yaml": stringify({ ...SFT, dataset: "mix" }) });
  const refusal = async (spec) => (await api.post("/v1/runs", { ...SFT, ...spec })).body.detail;
  await run("facts");
  await run("chats", { limit: 1 });
  expect(await refusal({ dataset: "chats" })).toMatch(
    /is partial: p002 was a trial.*\n {2}tunesmith pipeline run chats\n/,
  );

  await run("chats");
  await api.post("/v1/datasets/derive", { name: "mix", sources: [{ dataset: "chats" }] });
  const { body: accepted } = await api.post("/v1/runs", { ...SFT, dataset: "mix" });
  expect((await api.post(`/v1/runs/${accepted.id}/cancel`)).body.status).toBe("cancelled");
  write("documents/b.md", "Bees sting.");
  for (const kind of [
    {},
    { kind: "dpo" },
    { kind: "grpo", rewards: ["contains"] },
    { kind: "distill", teacher: "x" },
  ]) {
    expect(await refusal({ dataset: "mix", ...kind })).toMatch(
      /documents\/b.md was edited.*\n.*run facts\n.*run chats\n.*make mix again.*\n.*--allow-stale/,
    );
  }
  await api.post(`/v1/runs/${accepted.id}/resume`);
  expect((await api.finished(accepted.id)).status).toBe("succeeded");
  const allowed = await cli("train", "run", path("sft.yaml"), "--allow-stale");
  expect(allowed).toMatchObject({ code: 0, stderr: expect.stringMatching(/Warning: mix@\w+ is stale/) });

  await run("facts");
  await run("chats");
  expect(await refusal({ dataset: "mix" })).toMatch(/:\n {2}use chats@\w+, which is up to date\n {2}make mix again/);
});

test("a module's functions ask models, split rows, leave them out and fail them", async () => {
  const { api, run } = await project({
    "pipelines/own.ts": `export default {
      source: { rows: [{ n: 1 }, { n: 2 }, { n: 3 }, { n: 4 }] },
      steps: [
        ({ n }) => n === 1 ? [{ n }, { n: 10 }] : n === 2 ? null : n === 3 ? n.a.b : undefined,
        { models: ["teacher"], run: async ({ n }, { ask }) => ({ said: (await ask("teacher", [{ role: "user", content: "n" + n }])).text }) },
      ],
    };`,
  });
  const rows = await api.list((await run("own")).id, "samples");
  expect(rows.map(({ status, reason, values }) => [status, reason ?? values.said])).toEqual([
    ["written", "Be brief. n1?"],
    ["written", "Be brief. n10?"],
    ["filtered", "the function returned null"],
    ["failed", expect.stringContaining("the function threw")],
    ["failed", expect.stringContaining("must return")],
  ]);
  await expect(run("fact")).rejects.toThrow('Did you mean "facts"');
});

test("the CLI runs a pipeline, shows its rows, retries the failed ones and writes dvc.yaml", async () => {
  let broken = true;
  const { cli, path } = await project({}, (body) => (broken && JSON.stringify(body).includes("Bees") ? "" : "Why?"));
  expect((await cli("pipeline", "run", path("pipelines/facts.yaml"))).stdout).toContain("1 written, 1 failed");
  expect((await cli("pipeline", "rows", "p001", "--failed")).stdout).toMatch(/documents\/b.md\nfailed at steps\[0\]/);
  broken = false;
  expect((await cli("pipeline", "retry", "p001")).stdout).toContain("2 written, 0 failed");
  const drawn = JSON.parse((await cli("pipeline", "rows", "p001", "--random", "1", "--json")).stdout);
  expect(drawn).toHaveLength(1);
  expect((await cli("pipeline", "rows", "p001", drawn[0].id)).stdout).toMatch(/Be brief[\s\S]*reply: Why\?/);
  expect((await cli("pipeline", "list")).stdout).toMatch(/chats +pipelines\/chats.ts[\s\S]*p001 +succeeded/);
  expect((await cli("pipeline", "status", "facts", "--check")).code).toBe(0);
  const trial = await cli("pipeline", "run", "chats", "--limit", "1", "--export", path("out/chats.jsonl"));
  expect(trial.stdout).toContain("about 2 rows");
  expect(JSON.parse(readFileSync(path("out/chats.jsonl"), "utf8")).messages).toHaveLength(2);
  expect(await cli("pipeline", "status", "--check")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching("partial"),
  });

  await cli("pipeline", "dvc");
  expect(parse(readFileSync(path("dvc.yaml"), "utf8")).stages).toMatchObject({
    facts: {
      deps: ["pipelines/facts.yaml", "documents", "prompts/persona.md"],
      params: [{ "tunesmith.yaml": ["models.teacher"] }],
    },
    chats: { deps: ["pipelines/chats.ts", "pipelines/_shout.ts", "exports/facts.jsonl"] },
  });
});

test("a document has one hash, in a prompt and in a pipeline, however it was saved", async () => {
  const { api, run, why, write } = await project({
    "prompts/persona.md": "{{ documents.a }}",
    "documents/a.md": "\nCafé ants dig.\nThey do.\n",
  });
  const { spec } = await run("facts");
  const { documents, text } = await api.get("/v1/prompts/persona@dev");
  expect(text).toBe("Café ants dig.\nThey do.");
  expect(spec.inputs.documents["documents/a.md"]).toBe(documents["documents/a.md"]);
  write("documents/a.md", "\uFEFF\r\nCafe\u0301 ants dig. \r\nThey do.\r\n\r\n");
  expect((await why()).facts).toEqual([]);
});

test("an embedder is pinned at submission, and its output is stale once its name means another", async () => {
  const { run, status, reconfigure } = await project({
    "pipelines/near.yaml":
      "source: { rows: [{ q: Hi }] }\nsteps: [{ type: deduplicate, threshold: 0.9, embedder: teacher }]",
  });
  await expect(run("near", { max_cost: 1 })).rejects.toThrow(/price/);
  const steps = [{ type: "deduplicate", threshold: 0.9, embedder: "techer" }];
  await expect(run("x", { source: { rows: [{ q: "Hi" }] }, steps, output: "x" })).rejects.toThrow('mean "teacher"');

  await reconfigure({ provider: "local", model: "builtin/hash" });
  const near = async () => (await status()).find(({ name }) => name === "near");
  await run("near");
  expect(await near()).toMatchObject({ state: "fresh", depends_on: { models: ["teacher"] } });
  await reconfigure();
  expect((await near()).reasons).toEqual([
    { kind: "model", message: '"teacher" was local:builtin/hash, and is now fake:big' },
  ]);
});

const PERSONA = { "prompts/persona.md": "You know this: {{ documents.a }}" };

test("an output stays stale while its teacher's prompt holds an old version of its source document", async () => {
  const { write, status, why, cli, reconfigure, requests } = await project(PERSONA);
  await cli("prompts", "release", "persona", "v1");
  await reconfigure({ prompt: "persona@release" });
  await cli("pipeline", "run", "facts");
  write("documents/a.md", "Ants sing.");
  const advice = ["tunesmith prompts release persona v2", "tunesmith pipeline run facts"];
  expect((await status())[0].remedies).toEqual(advice);

  expect((await cli("pipeline", "run", "facts")).stderr).toMatch(/persona@v1.* documents\/a.md.* prompts release/);
  expect((await status())[0]).toMatchObject({ state: "stale", reasons: [{ kind: "prompt" }], remedies: advice });

  for (const command of advice) await cli(...command.split(" ").slice(1));
  expect((await why()).facts).toEqual([]);
  expect(JSON.stringify(requests.at(-1))).toContain("You know this: Ants sing.");
});

test("a prompt that is pinned to an old release is noticed through another pipeline, but not by unrelated ones", async () => {
  const ask = 'steps: [{ type: generate, model: teacher, prompt: "{{ text }}", as: answer }]';
  const { write, status, why, cli, reconfigure } = await project({
    ...PERSONA,
    "pipelines/facts.yaml": "source: { documents: [documents/a.md] }\nsteps: [{ type: expand, copies: 2 }]",
    "pipelines/answers.yaml": `source: { dataset: facts }\n${ask}`,
    "pipelines/bees.yaml": `source: { documents: [documents/b.md] }\n${ask}`,
  });
  await cli("prompts", "release", "persona", "v2");
  await reconfigure({ prompt: "persona@v2" });
  write("documents/a.md", "Ants sing.");
  for (const name of ["facts", "answers", "bees"]) await cli("pipeline", "run", name);
  expect(await why()).toMatchObject({ facts: [], answers: ["prompt"], bees: [] });
  expect((await status()).find(({ name }) => name === "answers").remedies).toEqual([
    "tunesmith prompts release persona v3",
    expect.stringContaining("models.teacher.prompt to persona@v3"),
    "tunesmith pipeline run answers",
  ]);
});
