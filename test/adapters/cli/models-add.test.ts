import { chmodSync, readFileSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { fakeProvider } from "../../support/chat-providers.ts";
import { peftFiles, writeFolder } from "../../support/peft-folder.ts";
import { serve } from "../../support/service.ts";
import { project } from "./run-cli.ts";

function configured(files = {}) {
  const cli = project(files);
  const file = cli.path("tunesmith.yaml");
  const models = (...args) => cli.run("models", ...args, "--config", file);
  return { ...cli, file, models, text: () => readFileSync(file, "utf8") };
}

test("a provider's model is added to a new config, and answers", async () => {
  const { settings } = await fakeProvider("openai", () => "Hello!");
  const { models, text } = configured();
  const added = await models("add", "vet", "far:big:8b", "temperature=0", "--base-url", settings.base_url);
  expect(added.stdout).toContain("Created");
  expect(parse(text())).toEqual({
    providers: { far: { type: "openai", base_url: settings.base_url } },
    models: { vet: { provider: "far", model: "big:8b", temperature: 0 } },
  });
  expect((await models("test", "vet")).stdout).toContain("Hello!");
});

test("an adapter is checked first, and the rest of the file stays as it was", async () => {
  const before = "# Ours\r\nmodels:\r\n    tiny:   {model: builtin/tiny}  # small\r\n\r\n# The end\r\n";
  const { models, text, path, file } = configured({ "tunesmith.yaml": before });
  chmodSync(file, 0o640);
  writeFolder(path("lora"), peftFiles({ base_model_name_or_path: "/gone" }));
  expect(await models("add", "mine", path("lora"))).toMatchObject({ stderr: expect.stringContaining("--base-model") });
  expect(text()).toBe(before);

  const { url } = await serve({ dataDir: path("data") });
  const { stdout } = await models("add", "mine", path("lora"), "--base-model", "builtin/tiny");
  expect(stdout).toContain("an adapter of builtin/tiny");
  expect(stdout).toContain(`${url} read the config when it started. Restart it`);
  expect(text()).toBe(
    before.replace("small\r\n", "small\r\n    mine: { model: ./lora, base_model: builtin/tiny }\r\n"),
  );
  expect(statSync(file).mode & 0o777).toBe(0o640);
  expect((await models("add", "last", "e001-final")).stderr).toContain("no run e001");
});

test("nothing is written that is invalid, that holds a key, or that changes another entry", async () => {
  const before = "models:\n  a: &a { model: builtin/tiny }\n  b: *a\n";
  const secret = "a-private-value-1234";
  const { models, text } = configured({ "tunesmith.yaml": before, ".env": `MY_KEY=${secret}` });
  const cases = [
    [["b", "builtin/tiny"], "--force"],
    [["a", "openai:gpt", "--force"], "would change other settings"],
    [["c", "nowhere:big"], 'no provider "nowhere"'],
    [["c", "openai:gpt", "temprature=1"], "temprature"],
    [["e001-final", "builtin/tiny"], "how runs name"],
    [["c", "openai:gpt", "--api-key-env", "gsk_abc"], "looks like a key"],
    [["c", "far:big", "--base-url", `http://localhost/${secret}`], "looks like a key"],
    [["c", "far:big", "--base-url", "http://me:word@localhost"], "leave out any password"],
  ];
  for (const [args, cause] of cases) {
    const { code, stderr } = await models("add", ...args);
    expect(stderr).toContain(cause);
    expect(stderr).not.toMatch(/a-private|gsk_abc|me:word/);
    expect([code === 0, text()]).toEqual([false, before]);
  }
  await models("add", "b", "anthropic:claude", "--force");
  expect(parse(text())).toMatchObject({
    providers: { anthropic: { type: "anthropic" } },
    models: { b: { model: "claude" } },
  });
});
