import { expect, test } from "vitest";
import { project } from "../../adapters/cli/run-cli.ts";
import { chatRow, jsonl } from "../../support/chats.ts";
import { PETS_CSV, PETS_DPO, PETS_EVAL, PETS_SFT, PREFERENCES_CSV } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const PROMPT = "Name its sound.";
/** builtin/tiny takes a token for each byte, so a count of tokens shows what it read. This is "cat", with no prompt. */
const BARE = 22;
const tokensWith = (prompt) => BARE + "system\n\n".length + 2 + prompt.length;
const EVAL = { ...PETS_EVAL, model: "e001-final", limit: 1, generation: { max_tokens: 1 } };

async function trained(spec = {}, models = {}) {
  const cli = project({ "tunesmith.yaml": JSON.stringify({ models }) });
  const api = await serve({ configFile: cli.path("tunesmith.yaml") });
  await api.upload("pets", PETS_CSV);
  await api.run({ ...PETS_SFT, max_steps: 1, system_prompt: PROMPT, ...spec });
  const sampleOf = async (id) => (await api.list(id, "samples"))[0];
  async function evaluate(changes = {}) {
    const { id, spec } = await api.run({ ...EVAL, ...changes });
    const sample = await sampleOf(id);
    return { ...sample, spec, tokens: sample.usage.input_tokens };
  }
  return { api, cli, evaluate, sampleOf };
}

test("an eval asks a checkpoint with its prompt, unless it is given another or none", async () => {
  const { evaluate } = await trained();
  const none = await evaluate({ system_prompt: "" });
  expect([none.tokens, none.input.length]).toEqual([BARE, 1]);

  // The reply that was made without the prompt is in the cache by now.
  const own = await evaluate();
  expect(own).toMatchObject({ tokens: tokensWith(PROMPT), cached: false, spec: { system_prompt: PROMPT } });
  expect(own.input[0]).toEqual({ role: "system", content: PROMPT });
  expect(await evaluate(none.spec)).toMatchObject({ tokens: BARE, cached: true });

  expect((await evaluate({ system_prompt: "Hush." })).tokens).toBe(tokensWith("Hush."));
  const solvers = [{ type: "system_message", template: "Hush." }, "generate"];
  expect((await evaluate({ solvers })).tokens).toBe(tokensWith("Hush."));
});

test("a served chat gets the checkpoint's prompt, and an entry or a request can replace or decline it", async () => {
  const models = {
    alias: { model: "e001-final" },
    other: { model: "e001-final", system_prompt: "Hush." },
    bare: { model: "e001-final", system_prompt: "" },
  };
  const { api, cli, evaluate } = await trained({}, models);
  async function read(model, ...system) {
    const messages = [...system.map((content) => ({ role: "system", content })), { role: "user", content: "cat" }];
    return (await api.post("/v1/chat/completions", { model, messages, max_tokens: 1 })).body.usage.prompt_tokens;
  }
  expect([await read("e001-final"), await read("alias")]).toEqual([tokensWith(PROMPT), tokensWith(PROMPT)]);
  expect([await read("e001-final", "Hush."), await read("other")]).toEqual([tokensWith("Hush."), tokensWith("Hush.")]);
  expect([await read("e001-final", ""), await read("bare"), await read("builtin/tiny", "")]).toEqual([
    BARE,
    BARE,
    BARE,
  ]);
  expect((await evaluate({ model: "other" })).tokens).toBe(tokensWith("Hush."));
  expect((await evaluate({ model: "bare" })).tokens).toBe(BARE);
  expect((await api.get("/v1/models/e001-final")).defaults).toEqual({ system_prompt: PROMPT });

  const chat = (...flags) => cli.json("chat", "e001-final", "cat", "--max-tokens", "1", "--server", api.url, ...flags);
  expect((await chat()).usage.prompt_tokens).toBe(tokensWith(PROMPT));
  expect((await chat("--system", "")).usage.prompt_tokens).toBe(BARE);
});

test("evals during training use the run's prompt, and not that of the checkpoint that it started from", async () => {
  const { kind: _, model: __, ...task } = EVAL;
  const { api, sampleOf } = await trained({ evals: [task] });
  await api.run({ ...PETS_SFT, base_model: "e001-final", max_steps: 1, system_prompt: "Hush.", evals: [task] });
  await Promise.all([api.finished("v001"), api.finished("v002")]);
  expect((await sampleOf("v001")).usage.input_tokens).toBe(tokensWith(PROMPT));
  expect((await sampleOf("v002")).usage.input_tokens).toBe(tokensWith("Hush."));
});

test("a run of any kind that starts from a checkpoint stores its prompt, and trains with it", async () => {
  const { api } = await trained();
  await api.upload("preferences", PREFERENCES_CSV);
  const short = { base_model: "e001-final", max_steps: 1, batch_size: 1 };
  const sampled = { ...PETS_SFT, ...short, group_size: 2, generation: { max_tokens: 2 } };
  const specs = [
    { ...PETS_SFT, ...short },
    { ...PETS_DPO, ...short },
    { ...sampled, kind: "grpo", rewards: ["exact"] },
    { ...sampled, kind: "distill", teacher: "builtin/tiny" },
    { ...PETS_SFT, extends: "e001", epochs: 2, max_steps: 2 },
  ];
  for (const spec of specs) {
    expect(await api.run(spec)).toMatchObject({ status: "succeeded", spec: { system_prompt: PROMPT } });
  }
  const tokensOf = async (id) => (await api.list(id, "metrics"))[0].num_tokens;
  const { id } = await api.run({ ...PETS_SFT, ...short, system_prompt: "Hush." });
  expect((await tokensOf("e002")) - (await tokensOf(id))).toBe(PROMPT.length - "Hush.".length);

  const bare = await api.run({ ...PETS_SFT, ...short, system_prompt: "" });
  expect((await tokensOf("e002")) - (await tokensOf(bare.id))).toBe(tokensWith(PROMPT) - BARE);
  expect((await api.get(`/v1/models/${bare.id}-final`)).defaults).toEqual({});
  const alone = await api.post("/v1/runs", { ...sampled, kind: "distill" });
  expect(alone.body.detail).toContain("learns nothing from itself");
  const preview = await api.post("/v1/datasets/pets/preview", { model: "e001-final", columns: PETS_SFT.columns });
  expect(JSON.stringify(preview.body.examples[0].spans)).toContain(PROMPT);
});

test("a system message with which every training row begins is the checkpoint's prompt", async () => {
  const { api, evaluate } = await trained();
  async function promptAfter(name, ...systems) {
    const rows = systems.map((content) => ({
      messages: [{ role: "system", content }, ...chatRow("cat", "meow").messages],
    }));
    await api.upload(name, jsonl(rows));
    return (await api.run({ kind: "sft", base_model: "e001-final", dataset: name, max_steps: 1 })).spec.system_prompt;
  }
  expect(await promptAfter("same", "Hush.", "Hush.")).toBe("Hush.");
  expect((await evaluate({ model: "e002-final" })).tokens).toBe(tokensWith("Hush."));
  expect(await promptAfter("mixed", "Hush.", "Shout.")).toBe(PROMPT);
});

test("a pipeline generates with the checkpoint's prompt", async () => {
  const { api } = await trained({ max_steps: undefined, epochs: 15 });
  const steps = [
    { type: "generate", model: "e001-final", prompt: "{{ animal }}", as: "said", generation: { temperature: 0 } },
  ];
  const { result } = await api.run({
    kind: "pipeline",
    output: "sounds",
    source: { dataset: "pets" },
    limit: 1,
    steps,
  });
  const { calls } = await api.get(`/v1/datasets/${result.dataset}/rows/0/provenance`);
  expect(calls[0].messages[0]).toEqual({ role: "system", content: PROMPT });
});

test("an analysis reads chat rows with the checkpoint's prompt, and plain text without it", async () => {
  const { api } = await trained();
  // The refusal of a text that is too long says how many tokens it has.
  const long = "x".repeat(5000);
  await api.upload("chats", jsonl([chatRow(long)]));
  async function read(changes) {
    const { body } = await api.post("/v1/runs", {
      kind: "analysis",
      model: "e001-final",
      ops: ["logit_lens"],
      ...changes,
    });
    return Number(/has ([\d,]+) tokens/.exec(body.detail)[1].replace(",", ""));
  }
  const more = long.length - "cat".length;
  expect(await read({ dataset: "chats" })).toBe(tokensWith(PROMPT) + more);
  expect(await read({ dataset: "chats", system_prompt: "" })).toBe(BARE + more);
  expect(await read({ prompts: [long] })).toBe(long.length);
});

test("a checkpoint carries the message that its rows share, and not a system_prompt that none was given", async () => {
  const api = await serve({ worker: false });
  const row = (system, label) => JSON.stringify({ system, prompt: "cat", completion: "meow", label });
  await api.upload("own", [row("Own"), row("Own "), row("", false)].join("\n"));
  const spec = { kind: "sft", base_model: "builtin/tiny", dataset: "own", system_prompt: "Never seen" };
  expect((await api.post("/v1/runs", spec)).body.spec.system_prompt).toBe("Own");
});
