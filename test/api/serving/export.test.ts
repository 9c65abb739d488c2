import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { Template } from "@huggingface/jinja";
import { pack } from "tar-stream";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { tinyModelFiles } from "../../../src/adapters/engine/builtin-tiny.ts";
import { project } from "../../adapters/cli/run-cli.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const CHAT_FILES = ["chat_template.jinja", "generation_config.json", "tokenizer_config.json", "tokenizer.json"];

test("a checkpoint leaves as a folder that says how it was made, and answers as the checkpoint did", async () => {
  const cli = project({ "tunesmith.yaml": "models: { mine: { model: ./base }, merged: { model: ./out/merged } }" });
  mkdirSync(cli.path("base"));
  const base = { ...tinyModelFiles(), "notes.txt": "private" };
  for (const [name, content] of Object.entries(base)) writeFileSync(cli.path(`base/${name}`), content);
  const api = await serve({ configFile: cli.path("tunesmith.yaml") });
  const { body: pets } = await api.upload("pets", PETS_CSV);
  await api.run({ ...PETS_SFT, base_model: "mine", epochs: 20, train_unembed: true, note: "one\n```\ntwo" });
  const exported = (folder, ...args) =>
    cli.json("export", "e001-final", cli.path(folder), ...args, "--server", api.url);

  expect((await exported("adapter")).files).toEqual([
    "README.md",
    ...CHAT_FILES,
    "adapter_config.json",
    "adapter_model.safetensors",
  ]);
  await exported("out/merged/", "--format", "merged");
  expect(readdirSync(cli.path("out"))).toEqual(["merged"]);
  expect(readdirSync(cli.path("out/merged")).sort()).toEqual(
    ["README.md", ...CHAT_FILES, "config.json", "model.safetensors"].sort(),
  );
  const { result } = await api.run({ ...PETS_EVAL, model: "merged", scorers: ["exact"] });
  expect(result.scores.exact.mean).toBe(1);

  const card = readFileSync(cli.path("adapter/README.md"), "utf8");
  expect(parse(card.split("---")[1])).toMatchObject({ library_name: "peft", tags: ["tunesmith", "lora", "sft"] });
  expect(card).toContain(`\`pets@${pets.version}\`: 24 rows`);
  expect(parse(/```yaml\n(.*?)\n```\n/s.exec(card)[1])).toEqual((await api.get("/v1/runs/e001")).spec);
  for (const folder of ["adapter", "out/merged"]) {
    for (const name of readdirSync(cli.path(folder))) {
      expect(readFileSync(join(cli.path(folder), name)).includes(cli.path("")), name).toBe(false);
    }
  }

  expect((await exported("adapter", "--format", "merged")).error.code).toBe("conflict");
  expect(readdirSync(cli.path("adapter"))).toHaveLength(7);
  expect((await exported("tunesmith.yaml/inside")).error.message).toContain("Cannot write");
});

test.each([
  [
    "chat_template",
    "<|im_start|>system\nName it.<|im_end|>\n<|im_start|>user\ncat<|im_end|>\n<|im_start|>assistant\n",
    undefined,
  ],
  ["role_colon", "System: Name it.\n\nUser: cat\n\nAssistant:", ["\n\nUser:"]],
])("an export has the prompt, the template and the stops that were trained (%s)", async (renderer, prompt, stops) => {
  const cli = project({ "tunesmith.yaml": "models: { merged: { model: ./merged } }" });
  const api = await serve({ configFile: cli.path("tunesmith.yaml") });
  await api.upload("pets", PETS_CSV);
  await api.run({ ...PETS_SFT, max_steps: 1, renderer, system_prompt: "Name it." });
  const messages = [{ role: "user", content: "cat" }];

  for (const format of ["adapter", "merged"]) {
    await cli.json("export", "e001-final", cli.path(format), "--format", format, "--server", api.url);
    const read = (name) => readFileSync(join(cli.path(format), name), "utf8");
    expect(new Template(read("chat_template.jinja")).render({ messages, add_generation_prompt: true })).toBe(prompt);
    expect(JSON.parse(read("tokenizer_config.json")).chat_template).toBe(read("chat_template.jinja"));
    expect(JSON.parse(read("generation_config.json"))).toEqual({ eos_token_id: [258], stop_strings: stops });
  }

  // Named here again, the folder is the checkpoint, and its prompt can be declined in the same way.
  for (const system of [[], [{ role: "system", content: "" }]]) {
    const chat = { messages: [...system, ...messages], max_tokens: 4, temperature: 0 };
    const { choices, usage } = (await api.post("/v1/chat/completions", { ...chat, model: "e001-final" })).body;
    expect((await api.post("/v1/chat/completions", { ...chat, model: "merged" })).body).toMatchObject({
      choices,
      usage,
    });
  }
});

test("only a checkpoint can be exported, and only in a known format", async () => {
  const api = await serve();
  const cases = [
    ["model=builtin/tiny", 400, "is a base model"],
    ["model=e009-final", 422, "no run e009"],
    ["model=/etc", 422, "There is no model"],
    ["model=e001-final&format=ggml", 400, "format"],
  ];
  for (const [query, status, detail] of cases) {
    expect(await api.call(`/v1/export?${query}`)).toMatchObject({
      status,
      body: { detail: expect.stringContaining(detail) },
    });
  }
});

/** A stand-in server that sends the start of a large file, and leaves the rest to `then`. */
async function halfServer(name, then) {
  const server = createServer((_, response) => {
    const archive = pack();
    archive.entry({ name, size: 10e6 }).write(Buffer.alloc(6e6));
    archive.on("data", (chunk) => response.write(chunk));
    then(response);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test.each([
  ["breaks off", 3, (_, response) => response.destroy()],
  ["is cancelled", 130, (command) => command.pressCtrlC()],
])("a download that %s leaves nothing behind", async (_, code, end) => {
  const cli = project();
  const url = await halfServer("model.safetensors", async (response) => {
    await command.shows(/downloading 5/);
    end(command, response);
  });
  const command = cli.start("export", "e001-final", cli.path("out"), "--server", url);
  expect((await command.finished).code).toBe(code);
  expect(readdirSync(cli.path(""))).toEqual([]);
});

test("a file whose name leads out of the folder is not written", async () => {
  const cli = project();
  const url = await halfServer("../beside", () => {});
  const { stderr } = await cli.run("export", "e001-final", cli.path("out"), "--server", url);
  expect(stderr).toContain("not a file of a model");
  expect(readdirSync(cli.path(""))).toEqual([]);
});
