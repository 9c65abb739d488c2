import fc from "fast-check";
import { expect, test } from "vitest";
import { JsonTokenizer } from "../../../../src/adapters/tokenizers/json-tokenizer.ts";
import { compileJinja } from "../../../../src/domain/models/renderers/jinja/interpreter.ts";
import { isTemplateRenderer } from "../../../../src/domain/models/renderers/jinja/template-switches.ts";
import { createRenderer, rendererNameSchema } from "../../../../src/domain/models/renderers/renderers.ts";
import { exportedChat } from "../../../../src/domain/serving/export/exported-chat.ts";
import { jinjaText } from "../../../../src/domain/serving/export/jinja-text.ts";
import { readPreamble } from "../../../../src/domain/serving/export/template-preamble.ts";
import { AWKWARD_PROMPT, PLAIN_CHATS, TOOL_CHATS, trainedTokens } from "../../../support/exported-chats.ts";
import { CHATML, toyModel, toyTokenizerJson } from "../../../support/toy-model.ts";

const DATE = "2031-05-06";
const MARKERS = [
  ...[
    "begin_of_text",
    "start_header_id",
    "end_header_id",
    "eot_id",
    "start",
    "channel",
    "message",
    "end",
    "return",
    "call",
  ],
  ...["im_system", "im_user", "im_assistant", "im_middle", "open", "close", "sep", "end_of_msg"],
].map((name) => `<|${name}|>`);
const DEEPSEEK_MARKERS = ["begin▁of▁sentence", "end▁of▁sentence", "User", "Assistant"].map((name) => `<｜${name}｜>`);
const everyMarker = [...MARKERS, ...DEEPSEEK_MARKERS].map((content, i) => ({ id: 300 + i, content, special: true }));
const tokenizer = new JsonTokenizer({
  ...toyTokenizerJson,
  added_tokens: [...toyTokenizerJson.added_tokens, ...everyMarker],
});

function exported(rendererName, prompt, template = CHATML) {
  const profile = toyModel(template, { tokenizer });
  const renderer = createRenderer(rendererName, profile, DATE);
  const chat = exportedChat({ source: "toy", profile, rendererName, renderer }, prompt, DATE);
  const run = compileJinja(chat.templates.default, DATE);
  const tokensOf = ({ messages, tools = null, finished }, variables = {}) =>
    tokenizer.encode(run({ ...chat.namedTokens, messages, tools, add_generation_prompt: !finished, ...variables }));
  return { ...chat, profile, renderer, tokensOf };
}

test.each(rendererNameSchema.options.filter((name) => !isTemplateRenderer(name)))(
  "the template for %s gives the renderer's tokens, on a model whose own does not",
  (name) => {
    for (const prompt of [undefined, AWKWARD_PROMPT]) {
      const { renderer, tokensOf } = exported(name, prompt);
      for (const chat of PLAIN_CHATS) expect(tokensOf(chat)).toEqual(trainedTokens(renderer, chat, prompt));
    }
  },
);

test.each(["role_colon", "qwen3", "qwen3_instruct"])("the template for %s writes tools, calls and results", (name) => {
  for (const prompt of [undefined, "Use tools."]) {
    const { renderer, tokensOf } = exported(name, prompt);
    for (const chat of TOOL_CHATS) expect(tokensOf(chat)).toEqual(trainedTokens(renderer, chat, prompt));
  }
});

test("a template that cannot write tools refuses them", () => {
  expect(() => exported("gpt_oss_no_sysprompt").tokensOf(TOOL_CHATS[0])).toThrow("cannot write the chat");
});

test("the model's own template is kept, with the prompt as a default that a chat can replace or decline", () => {
  expect(exported("chat_template").templates).toEqual({ default: CHATML });
  const { renderer, tokensOf, profile, templates } = exported("chat_template", AWKWARD_PROMPT);
  const [bare, prompted] = PLAIN_CHATS;
  for (const chat of [bare, prompted]) expect(tokensOf(chat)).toEqual(trainedTokens(renderer, chat, AWKWARD_PROMPT));
  expect(tokensOf({ messages: [{ role: "system", content: "" }, ...bare.messages] })).toEqual(
    trainedTokens(renderer, bare),
  );
  expect(readPreamble({ ...profile, chatTemplate: templates })).toMatchObject({
    profile: { chatTemplate: { default: CHATML } },
    settings: { renderer: "chat_template", system_prompt: AWKWARD_PROMPT },
  });
});

test("a family's template is switched to the mode that was trained", () => {
  const written = exported("qwen3").templates.default.split("preamble #}\n")[1];
  const switchable = `${written}{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}`;
  const { renderer, tokensOf, templates } = exported("qwen3_disable_thinking", undefined, switchable);
  const [chat] = PLAIN_CHATS;
  expect(templates.default).toContain(switchable);
  expect(tokensOf(chat)).toEqual(trainedTokens(renderer, chat));
  expect(tokenizer.decode(tokensOf(chat, { enable_thinking: true }))).not.toContain("<think>");
});

test("the stops are the renderer's, before the base model's", () => {
  expect(exported("qwen3")).toMatchObject({
    stopTokens: [260, 258],
    stopTexts: [],
    namedTokens: { eos_token: "<|im_end|>" },
  });
  expect(exported("role_colon")).toMatchObject({ stopTokens: [258], stopTexts: ["\n\nUser:"] });
});

test("any text stays text in a template", () => {
  const piece = fc.constantFrom(..."{}%#-\\\"'\n\r\t né😀", "endif", "\\u0041");
  const property = fc.property(fc.array(piece, { maxLength: 30 }), (pieces) => {
    const expression = jinjaText(pieces.join(""));
    expect(expression).not.toMatch(/\{[{%#]|[}%#]\}/);
    expect(compileJinja(`{{ ${expression} }}`, DATE)({})).toBe(pieces.join(""));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
