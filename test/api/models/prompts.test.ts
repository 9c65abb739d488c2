import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fakeProvider } from "../../support/chat-providers.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

async function project() {
  const { settings, requests } = await fakeProvider("openai", (body) =>
    /a dog/.test(JSON.stringify(body)) ? "woof" : "purr",
  );
  const root = scratchFolder({
    "documents/identity.md": "You are a cat.\n",
    "documents/unused.md": "Nothing.",
    "prompts/persona.md": "Stay in role.\n{{ documents.identity }}\n",
    "prompts/persona.short.md": "{{ documents.identity }}",
    "tunesmith.yaml": {
      providers: { far: settings },
      models: {
        pet: { provider: "far", model: "big", prompt: "persona@release" },
        tutor: { model: "builtin/tiny", prompt: "persona.short@release" },
      },
    },
  });
  const api = await serve({ configFile: join(root, "tunesmith.yaml") });
  await api.upload("pets", PETS_CSV);
  const write = (path, text) => writeFileSync(join(root, path), text);
  const release = (version, more = {}) => api.post("/v1/prompts/persona/releases", { version, ...more });
  await release("v1");
  write("documents/identity.md", "You are a dog.\n");
  return { ...api, root, write, release, requests };
}

test("a release never changes, and chat follows the alias as it moves", async () => {
  const api = await project();
  const told = async () => {
    await api.post("/v1/chat/completions", { model: "pet", messages: [{ role: "user", content: "Hi" }] });
    return api.requests.at(-1).messages[0].content;
  };
  expect((await api.release("v1")).status).toBe(409);
  expect((await api.release("dev")).status).toBe(400);
  expect((await api.get("/v1/prompts")).data).toMatchObject([{ name: "persona", release: "v1", unreleased: true }]);
  await api.release("v2", { promote: false });
  expect(await told()).toBe("Stay in role.\nYou are a cat.");
  await api.release("v3");
  expect(await told()).toBe("Stay in role.\nYou are a dog.");

  expect((await api.post("/v1/prompts/persona/rollback", {})).body.version).toBe("v1");
  expect(await told()).toContain("a cat");
  expect((await api.post("/v1/prompts/persona/rollback", {})).status).toBe(409);
  await api.post("/v1/prompts/persona/promote", { version: "v2" });
  expect(await api.get("/v1/prompts/persona.short@release")).toMatchObject({ version: "v2", text: "You are a dog." });

  const file = "prompts/releases/persona@v1.yaml";
  const saved = readFileSync(join(api.root, file), "utf8");
  api.write(file, saved.replaceAll("\n", "\r\n"));
  expect((await api.get("/v1/prompts/persona@v1")).text).toBe("Stay in role.\nYou are a cat.");
  api.write(file, saved.replace("a cat", "a cow"));
  expect((await api.get("/v1/prompts/persona@v1")).detail).toContain("edited after its release");
});

test("a diff names the lines and documents that changed, and not how a file was saved", async () => {
  const api = await project();
  const diff = () => api.get("/v1/prompts/diff?from=persona@release&to=persona@dev");
  expect(await diff()).toMatchObject({
    from: "persona@v1",
    patch: expect.stringContaining("-You are a cat.\n+You are a dog."),
    documents: ["documents/identity.md"],
  });
  api.write("documents/identity.md", Buffer.from("\uFEFFYou are a cat. \r\n\r\n", "utf16le"));
  expect(await diff()).toMatchObject({ patch: "", documents: [] });
  api.write("documents/identity.md", "");
  expect((await diff()).detail).toContain("documents/identity.md: the file is empty");
});

test("of two releases of one version at once, one is refused", async () => {
  const api = await project();
  const answers = await Promise.all([api.release("v2"), api.release("v2")]);
  expect(answers.map(({ status }) => status).sort()).toEqual([201, 409]);
});

test("a leaderboard compares releases, and each run keeps its text", async () => {
  const api = await project();
  await api.release("v2");
  const { kind: _, model: __, ...task } = PETS_EVAL;
  const models = ["persona@v1", "persona@release"].map((prompt) => ({ model: "pet", prompt }));
  await api.post("/v1/leaderboards", { models, evals: [{ ...task, system_prompt: "Replaced." }] });
  const runs = await Promise.all((await api.get("/v1/runs")).data.reverse().map(({ id }) => api.finished(id)));
  expect(runs.map(({ spec, result }) => [spec.prompt, spec.system_prompt, result.scores.exact.mean])).toEqual([
    ["persona@v1", "Stay in role.\nYou are a cat.", 0],
    ["persona@v2", "Stay in role.\nYou are a dog.", 0.25],
  ]);
  expect((await api.post("/v1/runs", runs[0].spec)).status).toBe(202);
  for (const bad of [{ prompt: "persona@v9" }, { prompt: "persona" }, { prompt: "persona@v1", system_prompt: "x" }]) {
    expect((await api.post("/v1/runs", { ...PETS_EVAL, ...bad })).status).toBe(422);
  }
});

test("lineage goes through chained runs to the prompt that the teacher had then", async () => {
  const api = await project();
  await api.post("/v1/datasets/derive", {
    name: "few",
    sources: [{ dataset: "pets" }],
    steps: [{ type: "take", count: 4 }],
  });
  await api.run({ ...PETS_SFT, max_steps: 1 });
  const taught = { kind: "distill", base_model: "e001-final", teacher: "tutor", dataset: "few", group_size: 1 };
  await api.run({ ...PETS_SFT, ...taught, max_steps: 1, generation: { max_tokens: 2 } });
  await api.release("v2");

  const outline = ({ role, type, name, repeated, from }) => [
    `${role ?? type} ${name.replace(/@\w{8,}/, "")}${repeated ? " again" : ""}`,
    ...from.flatMap(outline).map((line) => `  ${line}`),
  ];
  expect(outline(await api.get("/v1/lineage?name=e002-final"))).toEqual([
    "model e002-final",
    "  run e002",
    "    base e001-final",
    "      run e001",
    "        base builtin/tiny",
    "        dataset pets",
    "    teacher tutor",
    "      prompt persona.short@v1",
    "        document documents/identity.md",
    "    dataset few",
    "      dataset pets again",
  ]);
  await api.upload("pet", PETS_CSV);
  expect((await api.call("/v1/lineage?name=pet")).status).toBe(409);
  expect((await api.get("/v1/lineage?name=pet&type=dataset")).facts).toEqual({ rows: 24, origin: "upload" });
  expect((await api.call("/v1/lineage?name=nothing")).status).toBe(404);
});

test("lineage goes from a pipeline's output to its writer's prompt and its documents", async () => {
  const api = await project();
  const steps = [{ type: "generate", model: "pet", prompt: "Ask about {{ text }}", as: "question" }];
  const run = await api.run({
    kind: "pipeline",
    source: { documents: ["documents/unused.md"] },
    steps,
    output: "asked",
  });
  await api.release("v2");
  const writer = { name: "pet", from: [{ name: "persona@v1", from: [{ name: "documents/identity.md" }] }] };
  expect(await api.get("/v1/lineage?name=asked")).toMatchObject({
    facts: { origin: "pipeline" },
    from: [{ name: run.id, from: [writer, { name: "documents/unused.md" }] }],
  });
});
