import { existsSync, readdirSync, readFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { Template } from "@huggingface/jinja";
import { expect, test } from "vitest";
import { fakeTerminal, project, runCli } from "../../adapters/cli/run-cli.ts";
import { readGguf } from "../../support/gguf.ts";
import { HUB_TOKEN, hubUploadStandIn } from "../../support/hub-upload-stand-in.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

test("a checkpoint leaves as GGUF with its chat settings, is verified on its held-out rows, and is pushed", async () => {
  const cli = project({ "tunesmith.yaml": "models: { short: { model: e001-final, max_tokens: 6 } }" });
  const [api, hub] = [await serve({ configFile: cli.path("tunesmith.yaml") }), await hubUploadStandIn()];
  await api.upload("pets", PETS_CSV);
  await api.run({ ...PETS_SFT, system_prompt: "Name it.", test_size: 8, split_by: "row" });

  const { terminal, written } = fakeTerminal();
  const env = { HF_ENDPOINT: hub.url, HF_TOKEN: HUB_TOKEN };
  const options = [
    "--format",
    "gguf",
    "--dtype",
    "q8_0",
    "--verify",
    "--push",
    "me/pets",
    "--server",
    api.url,
    "--json",
  ];
  expect(await runCli(["export", "short", cli.path("out"), ...options], { ...terminal, env }), written.stderr).toBe(0);
  const { files, verification, pushed } = JSON.parse(written.stdout);
  expect(files).toEqual(["README.md", "Modelfile", "short-Q8_0.gguf"]);

  const { metadata } = readGguf(cli.path("out/short-Q8_0.gguf"));
  const chat = { messages: [{ role: "user", content: "cat" }], add_generation_prompt: true };
  expect(new Template(metadata["tokenizer.chat_template"]).render(chat)).toBe(
    "<|im_start|>system\nName it.<|im_end|>\n<|im_start|>user\ncat<|im_end|>\n<|im_start|>assistant\n",
  );
  expect(metadata["tokenizer.ggml.tokens"][metadata["tokenizer.ggml.eos_token_id"]]).toBe("<|im_end|>");
  expect(readFileSync(cli.path("out/Modelfile"), "utf8")).toMatch(
    /^FROM .\/short-Q8_0.gguf\nTEMPLATE .*\nSYSTEM """Name it."""\nPARAMETER stop "<\|im_end\|>"\n/s,
  );

  const { baseline, candidate, shared_rows, changed_replies } = verification;
  const [before, after] = [await api.list(baseline.id, "samples"), await api.list(candidate.id, "samples")];
  expect([shared_rows, baseline.dataset]).toEqual([8, expect.stringMatching(/^e001-held-out@/)]);
  expect(changed_replies).toBe(before.filter(({ output }, i) => output !== after[i].output).length);
  expect((await api.get(`/v1/runs/${candidate.id}`)).spec.export).toEqual({ format: "gguf", dtype: "q8_0" });
  expect(
    after.some(({ cached }) => cached),
    "the checkpoint's replies are not reused",
  ).toBe(false);
  expect(readdirSync(join(api.dataDir, "exported-weights", hostname()))).toEqual([]);

  expect(pushed.private).toBe(true);
  expect([...hub.repos.get("me/pets").files.keys()]).toEqual(files);
});

test("what cannot be exported or verified is refused, and leaves no folder", async () => {
  const cli = project({
    "tunesmith.yaml": "models: { tagged: { model: e001-final, system_prompt: 'Say <|im_end|>' } }",
  });
  const api = await serve({ configFile: cli.path("tunesmith.yaml") });
  await api.upload("pets", PETS_CSV);
  await api.run({ ...PETS_SFT, max_steps: 1 });
  const refusal = async (model, ...options) =>
    (await cli.json("export", model, cli.path("out"), ...options, "--server", api.url)).error.message;

  expect(await refusal("e001-final", "--format", "merged", "--dtype", "q8_0")).toContain("Only a GGUF file");
  expect(await refusal("e001-final", "--format", "gguf", "--verify")).toContain("no held-out rows");
  expect(await refusal("tagged", "--format", "gguf")).toContain("would read as a control token");
  expect(await refusal("e001-final", "--public")).toContain("Add --push");
  expect(existsSync(cli.path("out"))).toBe(false);
  await expect(api.run({ ...PETS_EVAL, export: { format: "gguf" } })).rejects.toThrow("is a base model");
});
