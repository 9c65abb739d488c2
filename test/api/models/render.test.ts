import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { tinyModelFiles } from "../../../src/adapters/engine/builtin-tiny.ts";
import { FolderTokenizerLoader } from "../../../src/adapters/tokenizers/folder-tokenizer-loader.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { chatRow, jsonl } from "../../support/chats.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

const TEMPLATE = `{% if tools %}{{ tools | tojson }}{% endif %}{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content }}<|im_end|>{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}`;

/** `mine` is a folder with no config.json and no weights. */
async function serveTokenizer() {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries(tinyModelFiles())) {
    if (name.startsWith("tokenizer")) writeFileSync(join(folder, name), content);
  }
  writeFileSync(join(folder, "chat_template.jinja"), TEMPLATE);
  const loader = new FolderTokenizerLoader();
  const load = vi.spyOn(loader, "load");
  const api = await serve({
    overrides: [`models.mine.model=${folder}`],
    rebind: (container) => {
      container.unbind(TOKENS.tokenizers);
      container.bind(TOKENS.tokenizers).toConstantValue(loader);
    },
  });
  const render = async (request: object) => (await api.post("/v1/render", { model: "mine", ...request })).body;
  return { api, load, render };
}

test("tokenizer files are enough to render, and are loaded once", async () => {
  const { render, load } = await serveTokenizer();
  const { tokens, weights, prompt_tokens, text } = await render(chatRow("Hi", "Yo"));
  expect(text).toBe("<|im_start|>user\nHi<|im_end|><|im_start|>assistant\nYo<|im_end|>");
  expect(prompt_tokens).toEqual(tokens.slice(0, -3));
  expect(weights).toEqual([...prompt_tokens.map(() => 0), 1, 1, 1]);
  expect((await render(chatRow("Hi"))).prompt_tokens).toEqual(prompt_tokens);
  expect((await render({ ...chatRow("Hi", "Yo"), train_on: "all_tokens" })).weights.slice(1)).not.toContain(0);
  expect((await render({ ...chatRow("Hi", "Yo"), renderer: "role_colon" })).text).toContain("User: Hi");
  expect(load).toHaveBeenCalledTimes(1);
});

test("tools keep the order of their keys, in a request and in a row", async () => {
  const { api, render } = await serveTokenizer();
  const row = { ...chatRow("Hi", "Yo"), tools: [{ description: "Adds", name: "add" }] };
  const { text, tokens } = await render(row);
  expect(text).toContain('[{"type": "function", "function": {"description": "Adds", "name": "add"}}]');
  await api.upload("d", jsonl([row]));
  expect((await api.post("/v1/datasets/d/preview", { model: "mine" })).body.examples[0].tokens).toEqual(tokens);
  expect((await render({ ...row, tools: [{}] })).detail).toContain("tools[0]");
  expect(await render({ ...row, model: "mien" })).toMatchObject({ status: 422, code: "unknown_model" });
});
