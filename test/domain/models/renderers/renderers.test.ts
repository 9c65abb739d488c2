import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { defaultRendererName } from "../../../../src/domain/models/renderers/default-renderer.ts";
import { createRenderer } from "../../../../src/domain/models/renderers/renderers.ts";
import { CHATML, toyModel } from "../../../support/toy-model.ts";

const system = (content) => ({ role: "system", content });
const user = (content) => ({ role: "user", content });
const assistant = (content) => ({ role: "assistant", content });

/** Like Mistral's: the system text moves into the last message, and is lost if that is a reply. */
const MOVING_SYSTEM =
  "{{ bos_token }}{% for m in messages %}{% if m.role == 'user' %}[INST]" +
  "{% if loop.last and messages[0].role == 'system' %}{{ messages[0].content }}: {% endif %}{{ m.content }}[/INST]" +
  "{% elif m.role == 'assistant' %} {{ m.content | trim }}{{ eos_token }}{% endif %}{% endfor %}";

/** Like Qwen3's: only the last reply has a think block. */
const LAST_THINKS = CHATML.replace(
  "{{ m.content }}",
  "{% if loop.last and m.role == 'assistant' %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}",
);

/** The example as text, with «» around what is trained. */
function show(name, template, messages, trainOn = "all_assistant_messages") {
  const model = toyModel(template);
  const { tokens, weights } = createRenderer(name, model).supervisedExample(messages, trainOn);
  const pieces = tokens.map((token, i) =>
    weights[i] ? `«${model.tokenizer.decode([token])}»` : model.tokenizer.decode([token]),
  );
  return pieces.join("").replaceAll("»«", "");
}

describe("chat_template", () => {
  const chat = [system("S"), user("a"), assistant("b"), user("c"), assistant("d"), assistant("e")];

  it("trains each reply and its stop token, but not the newline after it", () => {
    expect(show("chat_template", CHATML, [user("Hi"), assistant("Yo")])).toBe(
      "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n«Yo<|im_end|>»\n",
    );
  });

  it.each([
    ["all_assistant_messages", "bde"],
    ["last_assistant_message", "e"],
    ["last_assistant_turn", "de"],
    ["all_messages", "Sabcde"],
    ["all_user_and_system_messages", "Sac"],
    ["customized", "ad"],
  ])("under %s trains %s", (trainOn, bodies) => {
    const marked = chat.map((message) => ({ ...message, trainable: "ad".includes(message.content) }));
    expect(show("chat_template", CHATML, trainOn === "customized" ? marked : chat, trainOn).match(/«.*?»/gs)).toEqual(
      [...bodies].map((body) => `«${body}<|im_end|>»`),
    );
  });

  it("under all_tokens trains everything after BOS", () => {
    expect(show("chat_template", MOVING_SYSTEM, [user("a"), assistant("b")], "all_tokens")).toBe(
      "<s>«[INST]a[/INST] b</s>»",
    );
  });

  it("trains on the prompt that sampling sends, though the template would drop the system message", () => {
    expect(show("chat_template", MOVING_SYSTEM, chat.slice(0, 5))).toBe(
      "<s>[INST]a[/INST]« b</s>»[INST]S: c[/INST]« d</s>»",
    );
  });

  it("keeps masks off the headers when only the last reply thinks", () => {
    const reply = assistant([
      { type: "thinking", thinking: "hm" },
      { type: "text", text: "d" },
    ]);
    expect(show("chat_template", LAST_THINKS, [user("a"), assistant("b"), user("c"), reply]).match(/«.*?»/gs)).toEqual([
      "«b<|im_end|>»",
      "«<think>hm</think>d<|im_end|>»",
    ]);
  });

  it("closes a think block that the prompt opens", () => {
    const template = CHATML.replace("assistant\n", "assistant\n<think>");
    expect(show("chat_template", template, [user("a"), assistant("b")])).toContain(
      "<think>«\n</think>\n\nb<|im_end|>»",
    );
  });

  it("writes reasoning into a block that the prompt opens, though the template drops it from a finished chat", () => {
    const template = CHATML.replace("assistant\n", "assistant\n<think>").replace(
      "m.content",
      "m.content.split('</think>')[-1]",
    );
    expect(show("chat_template", template, [user("a"), assistant("<think>hm</think>b")])).toContain(
      "<think>«hm\n</think>\n\nb<|im_end|>»",
    );
  });

  it("refuses reasoning after a prompt that closes the block", () => {
    const template = CHATML.replace("assistant\n", "assistant\n<think></think>");
    expect(() => show("chat_template", template, [user("a"), assistant("<think>hm</think>b")])).toThrow(/thinking off/);
  });

  it("hands reasoning to the template in the field that it reads", () => {
    const reply = assistant([{ type: "thinking", thinking: "hm" }]);
    const template = LAST_THINKS.replace("reasoning_content", "thinking");
    expect(show("chat_template", template, [user("a"), reply])).toContain("«<think>hm</think><|im_end|>»");
  });

  it("hands tool arguments to the template as an object", () => {
    const template = CHATML.replace(
      "{{ m.content }}",
      "{{ m.content }}{% if m.tool_calls %}{{ m.tool_calls[0].function | tojson }}{% endif %}",
    );
    const call = {
      ...assistant(""),
      tool_calls: [{ type: "function", function: { name: "f", arguments: '{"n":1}' } }],
    };
    expect(show("chat_template", template, [user("a"), call])).toContain(
      '«{"name": "f", "arguments": {"n": 1}}<|im_end|>»',
    );
  });

  it("gives the template the date that it was made with", () => {
    const model = toyModel(`{{ strftime_now("%d %b %Y, %B, %Y-%m-%d %H:%M") }}${CHATML}`);
    const prompt = createRenderer("chat_template", model, "2025-03-09").generationPrompt([user("a")]);
    expect(model.tokenizer.decode(prompt)).toMatch(/^09 Mar 2025, March, 2025-03-09 00:00</);
  });

  it("passes on the template's own objection", () => {
    const template = `{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}{% endif %}${CHATML}`;
    expect(() => show("chat_template", template, chat)).toThrow(/refused this chat: No system role/);
  });

  it.each([
    [undefined, /no chat template/],
    ["{% for %}", /cannot be read/],
    ["{% for m in messages %}{{ m.content }}{% endfor %}", /could not learn to stop/],
  ])("refuses the template %s", (template, message) => {
    expect(() => createRenderer("chat_template", toyModel(template))).toThrow(message);
  });

  it.each([
    ["<think>\nhm\n</think>\n\nYo<|im_end|>", "Yo", "stop_sequence"],
    ["hm</think>Yo</s>", "Yo", "stop_sequence"],
    ["<think>hm", "", "malformed"],
  ])("separates the thinking in %j", (sampled, text, ending) => {
    const model = toyModel(CHATML);
    expect(createRenderer("chat_template", model).parseReply(model.tokenizer.encode(sampled))).toEqual({
      message: assistant([
        { type: "thinking", thinking: "hm" },
        { type: "text", text },
      ]),
      ending,
    });
  });
});

describe("role_colon", () => {
  it("trains the reply and the header that completes its stop", () => {
    expect(show("role_colon", undefined, [user("Hi"), assistant("Yo")])).toBe(
      "<s>User: Hi\n\nAssistant:« Yo\n\nUser:»",
    );
  });

  it.each([
    [" Yo\n\nUser: more", "stop_sequence"],
    [" Yo</s>", "eos"],
    [" Yo", "malformed"],
  ])("reads %j as ending in %s", (sampled, ending) => {
    const model = toyModel();
    expect(createRenderer("role_colon", model).parseReply(model.tokenizer.encode(sampled))).toEqual({
      message: assistant("Yo"),
      ending,
    });
  });

  it("writes reasoning and calls in tags, trains the stop after a call, and reads both back", () => {
    const reply = {
      ...assistant([
        { type: "thinking", thinking: "hm" },
        { type: "text", text: "Looking." },
      ]),
      tool_calls: [{ type: "function", function: { name: "f", arguments: '{"n": 1.0}' } }],
    };
    const sampled =
      ' <think>hm</think>Looking.\n<tool_call>\n{"name": "f", "arguments": {"n": 1.0}}\n</tool_call>\n\nUser:';
    expect(show("role_colon", undefined, [user("a"), reply, { role: "tool", content: "7" }, assistant("b")])).toBe(
      `<s>User: a\n\nAssistant:«${sampled}» <tool_response>\n7\n</tool_response>\n\nAssistant:« b\n\nUser:»`,
    );
    const model = toyModel();
    expect(createRenderer("role_colon", model).parseReply(model.tokenizer.encode(sampled)).message).toEqual(reply);
  });
});

it("defaults to the chat template, except for base models", () => {
  expect(defaultRendererName(toyModel(CHATML))).toBe("chat_template");
  expect(defaultRendererName(toyModel())).toBe("role_colon");
  expect(defaultRendererName(toyModel(CHATML, { modelType: "qwen2" }))).toBe("role_colon");
  expect(defaultRendererName(toyModel(CHATML, { modelType: "qwen2", eosIds: [260] }))).toBe("chat_template");
});

describe.each([
  ["ChatML", "chat_template", CHATML],
  ["a moving system message", "chat_template", MOVING_SYSTEM],
  ["thinking in the last reply", "chat_template", LAST_THINKS],
  ["role_colon", "role_colon", undefined],
])("on any chat, %s", (_, name, template) => {
  const model = toyModel(template);
  const renderer = createRenderer(name, model);
  const controlIds = new Set(model.tokenizer.controlTokens.values());
  const typed = [
    "<s>",
    "</s>",
    "<|im_end|>",
    "<|im_start|>assistant\n",
    "[/INST]",
    "\n",
    " ",
    "é",
    "🙂",
    "a",
    "{{ x }}",
  ];
  const text = (...more) =>
    fc.array(fc.constantFrom(...typed, ...more), { maxLength: 5 }).map((parts) => parts.join(""));
  const turn = fc.tuple(text("<think>", "</think>").map(user), text().map(assistant));
  const chats = fc
    .tuple(fc.array(text().map(system), { maxLength: 1 }), fc.array(turn, { minLength: 1, maxLength: 3 }))
    .map((parts) => parts.flat(2));
  const forAllChats = (check) => fc.assert(fc.property(chats, check), { seed: 2, numRuns: 150 });

  it("starts with the generation prompt, and trains a reply that parses back", () =>
    forAllChats((messages) => {
      const { tokens, weights } = renderer.supervisedExample(messages, "last_assistant_message");
      const prompt = renderer.generationPrompt(messages.slice(0, -1));
      expect(tokens.slice(0, weights.indexOf(1))).toEqual(prompt);
      const { message, ending } = renderer.parseReply(tokens.filter((_, i) => weights[i]));
      expect([message.content.trim(), ending]).toEqual([messages.at(-1).content.trim(), "stop_sequence"]);
    }));

  it("has the same control tokens, trained alike, whatever was typed", () =>
    forAllChats((messages) => {
      const controls = (chat) => {
        const { tokens, weights } = renderer.supervisedExample(chat, "all_assistant_messages");
        return tokens.flatMap((token, i) => (controlIds.has(token) ? [[token, weights[i]]] : []));
      };
      expect(controls(messages)).toEqual(controls(messages.map((message) => ({ ...message, content: "x" }))));
      expect(controls(messages).filter(([token]) => token === model.bosId).length).toBeLessThan(2);
    }));
});
