import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { JsonTokenizer } from "../../../../src/adapters/tokenizers/json-tokenizer.ts";
import { ReplyReader } from "../../../../src/app/models/reply-reader.ts";
import { textOf, thinkingOf, withThinking } from "../../../../src/domain/chat/message.ts";
import { defaultRendererName } from "../../../../src/domain/models/renderers/default-renderer.ts";
import { compileJinja } from "../../../../src/domain/models/renderers/jinja/interpreter.ts";
import { createRenderer } from "../../../../src/domain/models/renderers/renderers.ts";
import { parseSampledReply } from "../../../../src/domain/models/renderers/rendering.ts";
import { exportedChat } from "../../../../src/domain/serving/export/exported-chat.ts";
import { recommendedLearningRate } from "../../../../src/domain/training/default-hyperparameters.ts";
import { toyModel, toyTokenizerJson } from "../../../support/toy-model.ts";

const user = (content) => ({ role: "user", content });
const reply = (text, thinking = "", ...calls) => ({
  role: "assistant",
  content: withThinking(thinking, text),
  ...(calls.length > 0 && { tool_calls: calls }),
});
const call = (name, json) => ({ type: "function", function: { name, arguments: json } });
const TOOLS = [
  { type: "function", function: { name: "find", parameters: { properties: { zip: { type: "string" } } } } },
];

/** A toy model in which every `<|name|>` of the template is a control token. */
function modelOf(template, { eos = [], more = [] } = {}) {
  const controls = [
    ...new Set(["<s>", "</s>", "<think>", "</think>", ...more, ...(template?.match(/<\|\w+\|>/g) ?? [])]),
  ];
  const added_tokens = controls.map((content, i) => ({ id: 257 + i, content, special: true }));
  const tokenizer = new JsonTokenizer({ ...toyTokenizerJson, added_tokens });
  return toyModel(template, { tokenizer, eosIds: [258, ...eos.map((token) => tokenizer.idOf(token))] });
}

/** A template in which `body` writes a reply `m`, and `prefill` ends the generation prompt. */
const templateOf = (body, prefill = "") =>
  "{{ tools | tojson if tools else '' }}{% for m in messages %}{% if m.role == 'assistant' %}<|model|>" +
  `${body}<|end|>{% else %}<|user|>{{ m.content }}<|end|>{% endif %}{% endfor %}` +
  `{% if add_generation_prompt %}<|model|>${prefill}{% endif %}`;
const eachCall = (body) => `{% for c in m.tool_calls or [] %}{% set f = c.function %}${body}{% endfor %}`;
const eachArgument = (body) => `{% for k, v in f.arguments.items() %}${body}{% endfor %}`;
const BARE = "{{ v if v is string else v | tojson }}";

/** The example as text, with «» around what is trained. */
function show(model, messages, name = "chat_template") {
  const { tokens, weights } = createRenderer(name, model).supervisedExample(messages, "all_assistant_messages");
  const pieces = tokens.map((token, i) =>
    weights[i] ? `«${model.tokenizer.decode([token])}»` : model.tokenizer.decode([token]),
  );
  return pieces.join("").replaceAll("»«", "");
}

/** Trains a reply, and reads its tokens back one at a time, as if the model had sampled them. */
function readBack(model, message, name = "chat_template") {
  const renderer = createRenderer(name, model);
  const { tokens, weights } = renderer.supervisedExample([user("?"), message], "last_assistant_message", TOOLS);
  const [prompt, sampled] = [tokens.slice(0, weights.indexOf(1)), tokens.filter((_, i) => weights[i])];
  const streamed = { reasoning: "", text: "" };
  const reader = new ReplyReader({ renderer, tokenizer: model.tokenizer, prompt, tools: TOOLS, stop: [] }, (delta) => {
    streamed[delta.type] += delta.text;
  });
  for (const token of sampled) reader.push(token);
  const { text, reasoning, toolCalls, ended } = reader.finish(sampled);
  expect({ ...streamed, ended }).toEqual({ text, reasoning, ended: true });
  return reply(text, reasoning, ...toolCalls);
}

const SYNTAXES = {
  "JSON in tags": eachCall('\n<call>\n{"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }}}\n</call>'),
  "JSON with no closing tag": eachCall("<|call|>{{ f.name }}<|args|>{{ f.arguments | tojson }}"),
  "a tag for each argument": eachCall(
    `<call>\n<f={{ f.name }}>\n${eachArgument(`<arg={{ k }}>\n${BARE}\n</arg>\n`)}</call>`,
  ),
  "tags that state the type": `{% if m.tool_calls %}<calls>${eachCall(
    `<f name="{{ f.name }}">${eachArgument(`<arg name="{{ k }}" text="{{ 'yes' if v is string else 'no' }}">${BARE}</arg>`)}</f>`,
  )}</calls>{% endif %}`,
  "tokens for quotes": eachCall(
    `<|call|>{{ f.name }}{ ${eachArgument("{{ k }}:{{ '<|q|>' ~ v ~ '<|q|>' if v is string else v | tojson }}{{ '' if loop.last else ',' }}")}}<|done|>`,
  ),
  Python: `{% if m.tool_calls %}<|calls|>[${eachCall(
    `{{ f.name }}(${eachArgument("{{ k }}={{ ([v] | string)[1:-1] }}{{ '' if loop.last else ', ' }}")}){{ '' if loop.last else ', ' }}`,
  )}]<|done|>{% endif %}`,
};
const FIND = call(
  "find",
  '{"zip": "75005", "note": " it\'s \\"a\\"\\n<b>\\n", "n": 1.0, "id": 12345678901234567890, "at": {"x": [true, null]}}',
);

describe.each(Object.entries(SYNTAXES))("tool calls written as %s", (_, calls) => {
  const model = modelOf(templateOf(`{{ m.content }}${calls}`));
  const renderer = createRenderer("chat_template", model);
  const sample = (message) => {
    const { tokens, weights } = renderer.supervisedExample([user("?"), message], "last_assistant_message");
    return tokens.filter((_, i) => weights[i]);
  };

  it.each([reply("", "", FIND), reply("On it.", "Hm", call("now", "{}"), FIND), reply('{"name": "find"}')])(
    "are read back, and never streamed as text: %#",
    (message) => expect(readBack(model, message)).toEqual(message),
  );

  it("keep the whole call of a reply that is cut off in its second", () => {
    const parsed = renderer.parseReply(sample(reply("", "", FIND, FIND)).slice(0, -40), TOOLS);
    expect(parsed).toMatchObject({
      message: reply("", "", FIND),
      unparsedToolCalls: [expect.stringContaining("75005")],
    });
  });

  it("are parsed without an error, whatever tokens are missing", () => {
    const whole = sample(reply("So", "Hm", FIND, FIND));
    fc.assert(
      fc.property(fc.nat(whole.length), fc.nat(30), (at, count) => {
        const { message } = renderer.parseReply(whole.toSpliced(at, count));
        for (const each of message.tool_calls ?? []) expect(JSON.parse(each.function.arguments)).toBeTypeOf("object");
      }),
    );
  });
});

it("does not take a control token that the model spelled out for a call", () => {
  const model = modelOf(templateOf(`{{ m.content }}${SYNTAXES["JSON with no closing tag"]}`));
  const message = reply("Write <|call|>find<|args|>{} to search.");
  expect(readBack(model, message)).toEqual(message);
});

it("puts calls into the text for a template that asks for them in tags and writes none", () => {
  const model = modelOf(`Answer in <tool_call> tags.${templateOf("{{ m.content }}")}`);
  expect(readBack(model, reply("So", "", FIND))).toEqual(reply("So", "", FIND));
});

describe("reasoning", () => {
  const ALWAYS = templateOf("<think>{{ m.reasoning_content }}</think>{{ m.content }}", "<think>");
  const CHANNEL = "{% if m.reasoning %}<|aside|>thought\n{{ m.reasoning }}<|back|>{% endif %}{{ m.content }}";
  const PARTS =
    "{% if m.content is string %}{{ m.content }}{% else %}{% for p in m.content %}" +
    "{{ '[THINK]' ~ p.thinking ~ '[/THINK]' if p.type == 'thinking' else p.text }}{% endfor %}{% endif %}";
  const BLOCKS =
    "{% if m.reasoning_content %}<|thought|>{{ m.reasoning_content }}<|close|><|model|>{% endif %}" +
    "{% if m.content is string %}<|text|>{{ m.content }}<|close|>{% endif %}" +
    eachCall(
      "{{ '<|model|>' if m.content or not loop.first else '' }}{{ f.name }}<|json|>{{ f.arguments | tojson }}<|close|>",
    );

  it.each([
    ["think tags", ALWAYS, "<think>«Hm</think>Yo<|end|>»"],
    ["a channel", templateOf(CHANNEL), "«<|aside|>thought\nHm<|back|>Yo<|end|>»"],
    ["a part of the content", templateOf(PARTS), "«[THINK]Hm[/THINK]Yo<|end|>»"],
    [
      "a block that ends as the answer does",
      templateOf(BLOCKS),
      "«<|thought|>Hm<|close|><|model|><|text|>Yo<|close|><|end|>»",
    ],
  ])("is written once and read back as %s", (_, template, written) => {
    const model = modelOf(template);
    for (const message of [reply("Yo", "Hm"), reply("<think>\nHm\n</think>\n\nYo")]) {
      expect(show(model, [user("?"), message])).toBe(`<|user|>?<|end|><|model|>${written}`);
    }
    for (const message of [reply("Yo", "Hm"), reply("Yo")]) expect(readBack(model, message)).toEqual(message);
  });

  it("is told from a call that starts with its name", () => {
    const model = modelOf(templateOf(BLOCKS));
    for (const message of [reply("", "", FIND), reply("", "Hm", FIND), reply("So", "Hm", FIND, FIND)]) {
      expect(readBack(model, message)).toEqual(message);
    }
  });

  it("is what a truncated reply holds if the prompt opened the channel, which a plain reply closes", () => {
    const model = modelOf(templateOf(CHANNEL, "<|aside|>thought\n"));
    const renderer = createRenderer("chat_template", model);
    const context = { renderer, tokenizer: model.tokenizer, prompt: renderer.generationPrompt([user("?")]) };
    const { message } = parseSampledReply(context, model.tokenizer.encode("Let me"));
    expect([thinkingOf(message), textOf(message)]).toEqual(["Let me", ""]);
    expect(show(model, [user("?"), reply("Yo")])).toContain("<|aside|>thought\n«<|back|>Yo<|end|>»");
  });

  it("is refused if the prompt closed the channel", () => {
    const model = modelOf(templateOf(CHANNEL, "<|aside|>thought\n<|back|>"));
    expect(() => show(model, [user("?"), reply("Yo", "Hm")])).toThrow("turns thinking off");
  });
});

it("ends a reply with the next header if the template has no end token", () => {
  const template = `{% for m in messages %}{{ {'user': '<|user|>', 'assistant': '<|model|>', 'tool': '<|result|>'}[m.role] }}{{ m.content }}${SYNTAXES["JSON with no closing tag"]}{% endfor %}{{ '<|model|>' if add_generation_prompt else '' }}`;
  const model = modelOf(template, { eos: ["<|user|>", "<|result|>"] });
  expect(show(model, [user("a"), reply("b"), user("c"), reply("", "", call("f", "{}"))])).toBe(
    "<|user|>a<|model|>«b<|user|>»c<|model|>«<|call|>f<|args|>{}<|result|>»",
  );
  expect(() => createRenderer("chat_template", modelOf(template))).toThrow("could not learn to stop");
});

describe("switches", () => {
  const model = modelOf(
    "Effort: {{ reasoning_effort if reasoning_effort is defined and reasoning_effort in ['low', 'high'] else 'max' }}" +
      templateOf(
        "<think>{{ m.reasoning_content if loop.last or drop_thinking is false else '' }}</think>{{ m.content }}",
        "<think>{{ '</think>' if thinking is false else '' }}",
      ),
  );
  const chat = [user("a"), reply("b", "Hm"), user("c")];
  const promptOf = (name) => model.tokenizer.decode(createRenderer(name, model).generationPrompt(chat));

  it.each([
    ["chat_template", /^Effort: max.*<think><\/think>b.*<think>$/],
    ["chat_template_disable_thinking", /<think><\/think>$/],
    ["chat_template_preserve_thinking", /<think>Hm<\/think>b/],
    ["glm5_3_low_reasoning", /^Effort: low/],
    ["glm5_3_max_reasoning", /^Effort: max/],
  ])("%s sets the template's own variable, also once it is exported", (rendererName, wanted) => {
    expect(promptOf(rendererName)).toMatch(wanted);
    const format = { source: "", profile: model, rendererName, renderer: createRenderer(rendererName, model) };
    const messages = [chat[0], { role: "assistant", content: "b", reasoning_content: "Hm" }, chat[2]];
    const exported = compileJinja(exportedChat(format, undefined).templates.default, "2026-01-01");
    expect(exported({ messages, add_generation_prompt: true })).toBe(promptOf(rendererName));
  });

  it.each(["chat_template_medium_reasoning", "nemotron3_low_thinking"])("refuses %s, which it would ignore", (name) => {
    expect(() => promptOf(name)).toThrow(/does not offer\. Use one of: chat_template, .*chat_template_low_reasoning/);
  });
});

it("runs dict, unique and a loop's variables as Jinja does", () => {
  const template =
    "{{ dict({'a': 1}, b=2, **{'a': 3}) }} {{ ['a', 'A', 'a'] | unique(case_sensitive=true) | list }} " +
    "{% for i in [1, 2] %}{% if i == 1 %}{% set seen = i %}{% endif %}{{ seen is defined }}{% endfor %}";
  expect(compileJinja(template, "2026-01-01")({})).toBe("{'a': 3, 'b': 2} ['a', 'A'] TrueFalse");
});

describe("Kimi", () => {
  const named = (...names) => modelOf(undefined, { more: names.map((name) => `<|${name}|>`) });

  it("K3 is recognized without a template, and its replies are read back", () => {
    const model = named("open", "close", "sep", "end_of_msg");
    const message = reply("So", "Hm", call("find", '{"zip": "7", "n": 1.0, "at": {"x":[null]}}'), call("now", "{}"));
    expect(readBack(model, message, defaultRendererName(model, "/models/mine"))).toEqual(message);
    expect(() => readBack(model, message, "kimi_k31_pro_disable_thinking")).toThrow("kimi_k31_pro_max_reasoning");
  });

  it("K2.6 declares tools in TypeScript, and its prompt opens the think block", () => {
    const model = named("im_system", "im_user", "im_assistant", "im_middle", "im_end");
    expect(model.tokenizer.decode(createRenderer("kimi_k26", model).generationPrompt([user("?")], TOOLS))).toBe(
      "<|im_system|>tool_declare<|im_middle|># Tools\n\n## functions\nnamespace functions {\n" +
        "type find = (_: {\n  zip?: string\n}) => any;\n}\n<|im_end|>" +
        "<|im_user|>user<|im_middle|>?<|im_end|><|im_assistant|>assistant<|im_middle|><think>",
    );
    expect(readBack(model, reply("Yo", "Hm"), "kimi_k26")).toEqual(reply("Yo", "Hm"));
  });
});

it("gives a hosted model the cookbook's renderer and learning rate, whatever its suffix", () => {
  const model = modelOf(templateOf("{{ m.content }}"));
  expect(defaultRendererName(model, "zai-org/GLM-5.3:peft:262144")).toBe("glm5_3_max_reasoning");
  expect(recommendedLearningRate("zai-org/GLM-5.3:peft:262144", model)).toBe(3.45e-4);
  expect(defaultRendererName(modelOf(undefined), "thinkingmachines/Inkling")).toBe("tml_v0");
});
