import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, expect, it } from "vitest";
import { FolderTokenizerLoader } from "../../../src/adapters/tokenizers/folder-tokenizer-loader.ts";
import { messagesSchema } from "../../../src/domain/chat/message.ts";
import { createRenderer } from "../../../src/domain/models/renderers/renderers.ts";
import { pythonEnv, TORCH } from "../support/python.ts";
import { tokenizerFolder } from "../support/tokenizers.ts";
import { toolChats } from "./tool-chats.ts";

// Kimi K2 is skipped: no package holds its template or its vocabulary.

/** gpt-oss's template writes only the first call of a message, so it is given one message for each. */
const oneCallEach = (messages) =>
  messages.flatMap(({ reasoning_content: thinking, tool_calls, ...message }) => {
    const first = { ...message, ...(thinking && { thinking }) };
    return (
      tool_calls?.map((call, i) => ({ ...(i ? { ...message, content: "" } : first), tool_calls: [call] })) ?? first
    );
  });

const QWEN = { tokenizer: "qwen3", can: ["declare", "call", "parallel", "beside"] };
const LLAMA = { tokenizer: "llama3", can: ["declare", "call"] };
// Its template has no declarations, and takes arguments only as text.
const DEEPSEEK = { tokenizer: "deepseek_v3", can: ["call", "parallel", "beside"], argumentsAsText: true };
const GPT_OSS = {
  tokenizer: "gptoss",
  template: "gptoss",
  can: ["declare", "call", "parallel", "reason"],
  given: oneCallEach,
};
const thinking = (family) => ({ ...family, can: [...family.can, "reason", "reason beside a call"] });

/** `can` is what the template writes in a finished chat. `edit` turns its text into ours, where the two differ. */
const CASES = [
  { renderer: "qwen3", template: "qwen3", ...thinking(QWEN) },
  { renderer: "qwen3_disable_thinking", template: "qwen3", ...QWEN, variables: { enable_thinking: false } },
  { renderer: "qwen3_instruct", template: "qwen3_instruct_2507", ...QWEN },
  { renderer: "llama3", template: "llama3", ...LLAMA, can: [] },
  { renderer: "llama3_1", template: "llama3_1", ...LLAMA },
  { renderer: "llama3_1", template: "llama3_2", ...LLAMA },
  { renderer: "deepseekv3", template: "deepseekv3_v5", ...DEEPSEEK },
  { renderer: "deepseekv3_disable_thinking", template: "deepseekv3_v5", ...DEEPSEEK },
  {
    renderer: "deepseekv3_thinking",
    template: "deepseekv3_v5",
    ...DEEPSEEK,
    variables: { thinking: true },
    // The last reply follows the prompt, which opens a think block.
    edit: (text) => text.replace(/(?<=<｜Assistant｜>)(?=<\/think>)(?!.*<｜(User|tool▁output▁begin)｜>)/s, "<think>"),
  },
  ...["low", "medium", "high"].map((effort) => ({
    renderer: `gpt_oss_${effort}_reasoning`,
    ...GPT_OSS,
    variables: { reasoning_effort: effort },
  })),
  {
    renderer: "gpt_oss_no_sysprompt",
    ...GPT_OSS,
    edit: (text) =>
      text.replace(/You are ChatGPT.*?every message\.\n?/s, "").replace("<|start|>system<|message|><|end|>", ""),
  },
  // While its calls are unanswered, the template keeps what is said beside them.
  { renderer: "gpt_oss_medium_reasoning", ...GPT_OSS, can: [...GPT_OSS.can, "beside"], unanswered: true },
  { renderer: "gpt_oss_medium_reasoning", ...thinking(GPT_OSS), unanswered: true },
  { renderer: "chat_template", template: "qwen2_5", ...QWEN },
  { renderer: "chat_template", template: "qwen3", ...thinking(QWEN) },
  { renderer: "chat_template", template: "qwen3_coder", ...QWEN },
  { renderer: "chat_template", template: "qwen3_5_nothink", ...QWEN },
  { renderer: "chat_template", template: "llama3_2", ...LLAMA },
  { renderer: "chat_template", template: "deepseekv3_v5", ...DEEPSEEK },
].map((each, seed) => ({ ...each, seed, chats: fc.sample(toolChats(each), { seed, numRuns: 200, unbiased: true }) }));

const models = {};
let expected;
beforeAll(async () => {
  const folders = {};
  for (const tokenizer of new Set(CASES.map((each) => each.tokenizer))) {
    folders[tokenizer] = await tokenizerFolder(tokenizer);
    models[tokenizer] = await new FolderTokenizerLoader().load(folders[tokenizer]);
  }
  const python = await pythonEnv("transformers", [TORCH, "transformers==5.27.1", "trl==1.20.0"]);
  expected = await python.run(
    join(import.meta.dirname, "template_renderings.py"),
    CASES.map(({ tokenizer, template, variables = {}, chats, argumentsAsText = false, given = (same) => same }) => ({
      folder: folders[tokenizer],
      template,
      variables,
      argumentsAsText,
      chats: chats.map(({ messages, tools }) => ({
        example: given(messages),
        prompt: given(messages.slice(0, -1)),
        tools,
      })),
    })),
  );
});

it.each(CASES)("$renderer gives the ids of the template $template on chats that $can", (each) => {
  const { source, chats } = expected[each.seed];
  const model = { ...models[each.tokenizer], chatTemplate: { default: source } };
  const { tokenizer } = model;
  const renderer = createRenderer(each.renderer, model);
  const edited = (ids) => (each.edit ? tokenizer.encode(each.edit(tokenizer.decode(ids))) : ids);
  const expectIds = (ours, theirs) => {
    expect(tokenizer.decode(ours)).toBe(tokenizer.decode(theirs));
    expect(ours).toEqual(theirs);
  };

  for (const [i, { tools, ...chat }] of each.chats.entries()) {
    const messages = messagesSchema.parse(chat.messages);
    const { example, prompt } = chats[i];
    expectIds(renderer.generationPrompt(messages.slice(0, -1), tools), edited(prompt));
    // The named Qwen renderers end with the stop token, and not with the newline after it.
    const ending = each.renderer.startsWith("qwen3") ? tokenizer.encode("\n") : [];
    expectIds(
      [...renderer.supervisedExample(messages, "all_assistant_messages", tools).tokens, ...ending],
      edited(example),
    );
  }
});
