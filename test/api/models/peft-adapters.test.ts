import { readFileSync, rmSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { tinyModelFiles } from "../../../src/adapters/engine/builtin-tiny.ts";
import { project } from "../../adapters/cli/run-cli.ts";
import { REPO, standInHub } from "../../adapters/hub/stand-in-hub.ts";
import { factors, peftFiles, Q_PROJ, randomTensor, writeFolder } from "../../support/peft-folder.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const TINY = tinyModelFiles();
const { hidden_size: WIDTH, vocab_size: VOCABULARY } = JSON.parse(String(TINY["config.json"]));
const CAT = [{ role: "user", content: "cat" }];

async function served(models: object) {
  const cli = project({ "tunesmith.yaml": JSON.stringify({ models }) });
  const api = await serve({ configFile: cli.path("tunesmith.yaml") });
  await api.upload("pets", PETS_CSV);
  async function reply(model: string) {
    const request = { model, messages: CAT, max_tokens: 4, temperature: 0, logprobs: true };
    const { status, body } = await api.post("/v1/chat/completions", request);
    expect(status, JSON.stringify(body)).toBe(200);
    return { choices: body.choices, usage: body.usage };
  }
  const refusal = async (model: string) => (await api.post("/v1/runs", { ...PETS_EVAL, model })).body.detail;
  return { cli, api, reply, refusal };
}

test("an exported adapter comes back as the checkpoint that it was, and trains on from its loss", async () => {
  const { cli, api, reply } = await served({ back: { model: "./out" } });
  const training = { ...PETS_SFT, test_size: 6, train_unembed: true, lora_rank: 4 };
  const { result } = await api.run({ ...training, renderer: "role_colon", system_prompt: "Name it." });
  await cli.json("export", "e001-final", cli.path("out"), "--server", api.url);
  expect(readFileSync(cli.path("out/README.md"), "utf8")).not.toContain("existing adapter");
  expect(await reply("back")).toEqual(await reply("e001-final"));
  expect(await reply("back")).not.toEqual(await reply("builtin/tiny"));

  const { spec } = await api.run({ ...PETS_SFT, base_model: "back", test_size: 6, max_steps: 1 });
  expect(spec).toMatchObject({ renderer: "role_colon", system_prompt: "Name it.", lora_rank: 4, train_unembed: true });
  expect((await api.list("e002", "metrics"))[0]["test/nll"]).toBeCloseTo(result.test_nll, 5);

  await cli.json("export", "back", cli.path("again"), "--server", api.url);
  for (const name of ["adapter_model.safetensors", "generation_config.json"]) {
    expect(readFileSync(cli.path(`again/${name}`)), name).toEqual(readFileSync(cli.path(`out/${name}`)));
  }
});

test("a run pins an adapter's files, and no cache outlives a change to them", async () => {
  const { cli, api, reply } = await served({ mine: { model: "./lora" } });
  const evaluate = () => api.run({ ...PETS_EVAL, model: "mine", limit: 2 });
  writeFolder(cli.path("lora"), peftFiles());
  const [first, chat] = [await evaluate(), await reply("mine")];
  expect(first.spec.revision).toMatch(/^sha256-[0-9a-f]{64}$/);
  expect((await api.run(first.spec)).result.usage.cached).toBe(2);

  writeFolder(cli.path("lora"), peftFiles({}, factors(Q_PROJ, { seed: 1 })));
  expect((await evaluate()).result.usage.cached).toBe(first.result.usage.cached);
  expect(await reply("mine")).not.toEqual(chat);
  expect((await api.post("/v1/runs", first.spec)).body.detail).toContain("has changed");
});

test("a checkpoint keeps the modules, template and tokenizer of the adapter that it started from", async () => {
  const { cli, api } = await served({ mine: { model: "./lora" }, back: { model: "./out" } });
  const template =
    "{% for m in messages %}{{ m.role }}={{ m.content }}<|im_end|>{% endfor %}{% if add_generation_prompt %}assistant={% endif %}";
  const tokenizer = { ...JSON.parse(String(TINY["tokenizer.json"])), normalizer: { type: "Lowercase" } };
  const beside = { "chat_template.jinja": template, "tokenizer.json": JSON.stringify(tokenizer) };
  writeFolder(cli.path("lora"), { ...peftFiles(), ...beside });
  const diff = await api.run({ kind: "analysis", model: "mine", ops: [{ type: "diff", base: "builtin/tiny" }] });
  expect(diff.result.diff.identical).toBe(false);
  const run = await api.run({
    ...PETS_SFT,
    base_model: "mine",
    lora_dropout: 0.1,
    phases: [{ adapters: ["layers.1"] }],
  });
  expect(run.status).toBe("succeeded");
  rmSync(cli.path("lora"), { recursive: true });

  await cli.json("export", "e001-final", cli.path("out"), "--server", api.url);
  const { target_modules } = JSON.parse(readFileSync(cli.path("out/adapter_config.json"), "utf8"));
  expect(target_modules).toEqual([Q_PROJ]);
  expect(readFileSync(cli.path("out/README.md"), "utf8")).toContain("began from an existing adapter");
  for (const model of ["e001-final", "back"]) {
    const { body } = await api.post("/v1/render", { model, messages: [{ role: "user", content: "CAT" }] });
    expect(body.text, model).toBe("user=cat<|im_end|>");
  }
});

test("an adapter on the Hub is pinned to its commit, and cannot name a folder as its base model", async () => {
  const files = peftFiles();
  const hub = await standInHub(files);
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("HF_HUB_OFFLINE", "");
  vi.stubEnv("HF_ENDPOINT", hub.url);
  vi.stubEnv("HF_HUB_CACHE", project().path("cache"));
  const { cli, api, reply } = await served({ mine: { model: "./lora" } });
  writeFolder(cli.path("lora"), files);
  expect(await reply(REPO)).toEqual(await reply("mine"));
  hub.answer = (response) => response.writeHead(500).end();
  const { status, spec } = await api.run({ ...PETS_EVAL, model: REPO, revision: hub.commit, limit: 1 });
  expect([status, spec.revision]).toEqual(["succeeded", hub.commit]);

  writeFolder(cli.path("base"), TINY);
  Object.assign(files, peftFiles({ base_model_name_or_path: cli.path("base") }));
  Object.assign(hub, { answer: undefined, commit: "b".repeat(40) });
  const { body } = await api.post("/v1/runs", { ...PETS_EVAL, model: REPO, revision: hub.commit });
  expect(body.detail).toContain("of wherever it was trained");
});

test("an adapter that would not give PEFT's result is refused with the cause", async () => {
  const withTensor = (name, dims) =>
    peftFiles({}, { ...factors(Q_PROJ), [`base_model.model.${name}`]: randomTensor(dims) });
  const tokenizer = JSON.parse(String(TINY["tokenizer.json"]));
  tokenizer.added_tokens[0].content = "<other>";
  const cases = {
    DoRA: peftFiles({ use_dora: true }),
    'modules_to_save: ["lm_head"]': peftFiles({ modules_to_save: ["lm_head"] }),
    "not a LoRA adapter": peftFiles({ peft_type: "IA3" }),
    "another task": peftFiles({ task_type: "SEQ_CLS" }),
    biases: peftFiles({ bias: "all" }),
    "changed base weights": peftFiles({ init_lora_weights: "pissa_niter_4" }),
    "does not know (use_next_variant: true)": peftFiles({ use_next_variant: true }),
    "PEFT would ignore them": peftFiles({ layers_to_transform: 0 }),
    "cannot be matched": peftFiles({ target_modules: "(" }),
    "call for [4,": peftFiles({ r: 4 }),
    "base model lacks": peftFiles({}, factors("model.layers.9.self_attn.q_proj")),
    "embedding table": withTensor("model.embed_tokens.lora_embedding_A", [2, VOCABULARY]),
    "resized embeddings": withTensor("lm_head.weight", [VOCABULARY + 1, WIDTH]),
    pickle: { ...peftFiles(), "adapter_model.safetensors": undefined, "adapter_model.bin": "pickled" },
    "not a JSON object": { ...peftFiles(), "adapter_config.json": "{" },
    '"<other>" in its tokenizer': { ...peftFiles(), "tokenizer.json": JSON.stringify(tokenizer) },
    "/gone/base is not a folder": peftFiles({ base_model_name_or_path: "/gone/base" }),
    "probably unsloth/Qwen3-4B.": peftFiles({ base_model_name_or_path: "unsloth/Qwen3-4B-unsloth-bnb-4bit" }),
    "both a whole model and": { ...TINY, ...peftFiles() },
  };
  const { cli, api, reply, refusal } = await served({
    mine: { model: "./lora" },
    rebased: { model: "./lora", base_model: "builtin/tiny" },
    whole: { model: "./lora", ignore_adapter: true },
    output: { model: "./output" },
  });
  const save = (files) => {
    rmSync(cli.path("lora"), { recursive: true, force: true });
    writeFolder(cli.path("lora"), files);
  };
  for (const [cause, files] of Object.entries(cases)) {
    save(files);
    expect(await refusal("mine")).toContain(cause);
  }
  expect(await reply("whole")).toEqual(await reply("builtin/tiny"));
  save(cases["/gone/base is not a folder"]);
  expect(await reply("rebased")).not.toEqual(await reply("builtin/tiny"));

  for (const step of [90, 100]) writeFolder(cli.path(`output/checkpoint-${step}`), peftFiles());
  expect(await refusal("output")).toContain(cli.path("output/checkpoint-100"));

  // These two show only when the weights are read.
  const diverged = factors(Q_PROJ);
  Object.values(diverged)[1].data[0] = Number.NaN;
  const replaced = withTensor("lm_head.base_layer.weight", [VOCABULARY, WIDTH]);
  for (const [cause, files] of Object.entries({ NaN: peftFiles({}, diverged), "would replace it": replaced })) {
    save(files);
    expect((await api.run({ ...PETS_EVAL, model: "mine" })).error.message).toContain(cause);
  }
});
