import { readFileSync } from "node:fs";
import fc from "fast-check";
import { beforeAll, describe, expect, it } from "vitest";
import { messagesSchema, textOf, thinkingOf } from "../../../../src/domain/chat/message.ts";
import { defaultRendererName } from "../../../../src/domain/models/renderers/default-renderer.ts";
import { isTemplateRenderer } from "../../../../src/domain/models/renderers/jinja/template-switches.ts";
import { spansOf } from "../../../../src/domain/models/renderers/preview.ts";
import { createRenderer, rendererNameSchema } from "../../../../src/domain/models/renderers/renderers.ts";
import { examplesPerReply } from "../../../../src/domain/models/renderers/rendering.ts";
import { formatWarnings } from "../../../../src/domain/models/renderers/warnings.ts";
import { toDatum } from "../../../../src/domain/training/datum.ts";
import { realModel } from "../../../support/real-models.ts";
import { CHATML, toyModel } from "../../../support/toy-model.ts";
import { DEPARTURES } from "./cookbook-departures.ts";

const FAMILIES = {
  role: "llama3",
  llama3: "llama3",
  qwen3: "qwen3",
  deepseekv3: "deepseek_v3",
  kimi: "kimi",
  gpt: "gptoss",
};
const NAMES = rendererNameSchema.options.filter((name) => !isTemplateRenderer(name));
const WITH_TOOLS = NAMES.filter((name) => !name.startsWith("llama3"));
const ALL = "all_assistant_messages";
const LAST = "last_assistant_message";

const modelFor = (name) => realModel(FAMILIES[name.split("_")[0]]);
const rendererOf = (name) => createRenderer(name, modelFor(name));
const user = (content) => ({ role: "user", content });
const assistant = (content, more = {}) => ({ role: "assistant", content, ...more });
const call = (args, id = "c1") => ({ id, type: "function", function: { name: "f", arguments: args } });
const trainedTokens = ({ tokens, weights }) => tokens.filter((_, i) => weights[i]);

/** The example as text, with «» around what is trained. */
function marked({ tokens, weights }, tokenizer) {
  return spansOf({ tokens, weights }, tokenizer)
    .map(({ text, trained }) => (trained ? `«${text}»` : text))
    .join("");
}

function show(name, messages, trainOn = ALL, tools = undefined, model = modelFor(name)) {
  const renderer = createRenderer(name, model, "2025-03-09");
  return marked(renderer.supervisedExample(messagesSchema.parse(messages), trainOn, tools), model.tokenizer);
}

beforeAll(() => Object.values(FAMILIES).forEach(realModel), 120_000);

describe("tinker-cookbook's tokens", () => {
  const lines = readFileSync(new URL("../../../fixtures/renderers.jsonl", import.meta.url), "utf8")
    .trim()
    .split("\n");

  const cases = lines.map((line) => JSON.parse(line));
  const departuresOf = (recorded) =>
    DEPARTURES.filter(({ cases }) => cases.test(`${recorded.renderer} ${recorded.case}`));
  const departs = (recorded) => departuresOf(recorded).length > 0;

  it.each(cases.filter(departs))("$renderer, $case, $train_on, but for the named departures", (recorded) => {
    const { tokenizer } = realModel(recorded.tokenizer);
    const departures = departuresOf(recorded);
    const example = () => show(recorded.renderer, recorded.messages, recorded.train_on);
    const { refusal } = departures[0];
    if (refusal) return expect(example).toThrow(refusal);

    const edited = (text) => departures.flatMap(({ edits }) => edits).reduce((so, edit) => so.replace(...edit), text);
    const weights = [...recorded.weights].map(Number);
    expect(example()).toBe(edited(marked({ tokens: recorded.tokens, weights }, tokenizer)));
    const prompt = rendererOf(recorded.renderer).generationPrompt(messagesSchema.parse(recorded.messages).slice(0, -1));
    expect(prompt).toEqual(tokenizer.encode(edited(tokenizer.decode(recorded.prompt_tokens))));
  });

  it.each(cases.filter((recorded) => !departs(recorded)))("$renderer, $case, $train_on", (expected) => {
    const renderer = createRenderer(expected.renderer, realModel(expected.tokenizer));
    const messages = messagesSchema.parse(expected.messages);
    const { tokens, weights } = renderer.supervisedExample(messages, expected.train_on);
    expect(tokens).toEqual(expected.tokens);
    expect(weights.join("")).toBe(expected.weights);
    expect(renderer.generationPrompt(messages.slice(0, -1))).toEqual(expected.prompt_tokens);
  });
});

describe.each(NAMES)("on any chat, %s", (name) => {
  const hasTools = WITH_TOOLS.includes(name);
  const keepsThinking = hasTools && !/disable_thinking|^deepseekv3$/.test(name);
  const markers = `<|begin_of_text|> <|eot_id|> <|im_end|> <|im_start|> <tool_call> </tool_call> <|im_ end|> <|return|>
    <|call|> <|message|> <|tool_calls_section_begin|> <｜User｜> <｜begin▁of▁sentence｜> <｜tool▁calls▁begin｜>`.split(
    /\s+/,
  );
  // role_colon's tags are plain text, so it cannot tell typed ones from its own.
  const typed = (texts) => texts.filter((text) => name !== "role_colon" || !/think|tool_call>/.test(text));
  const text = (...more) =>
    fc
      .array(fc.constantFrom(...typed([...markers, ...more]), "\n", " ", "é", "🙂", "a"), { maxLength: 4 })
      .map((parts) => `x${parts.join("")}`);
  const anyText = text("<think>", "</think>");
  const reply = fc
    .tuple(text(), fc.option(anyText), fc.array(anyText, { maxLength: hasTools ? 2 : 0 }))
    .map(([content, reasoning, values]) =>
      assistant(content, {
        reasoning_content: keepsThinking ? reasoning : null,
        tool_calls: values.map((v) => call({ v })),
      }),
    );
  const chats = fc
    .tuple(
      fc.array(
        anyText.map((content) => ({ role: "system", content })),
        { maxLength: 1 },
      ),
      fc.array(fc.tuple(anyText.map(user), reply), { minLength: 1, maxLength: 3 }),
    )
    .map((parts) => parts.flat(2));
  const forAllChats = (check) => fc.assert(fc.property(chats, check), { seed: 3, numRuns: 40 });
  const gist = (message) => [
    textOf(message).trim(),
    thinkingOf(message).trim(),
    (message.tool_calls ?? []).map((made) => [made.function.name, JSON.parse(made.function.arguments)]),
  ];

  it("trains, after the generation prompt, a reply that stops and parses back", () => {
    const renderer = rendererOf(name);
    forAllChats((chat) => {
      const messages = messagesSchema.parse(chat);
      const example = renderer.supervisedExample(messages, LAST);
      expect(example.tokens.slice(0, example.weights.indexOf(1))).toEqual(
        renderer.generationPrompt(messages.slice(0, -1)),
      );
      const { message, ending } = renderer.parseReply(trainedTokens(example));
      const [said, thinking, calls] = gist(messages.at(-1));
      const isAnalysis = name.startsWith("gpt_oss") && calls.length > 0 && !thinking;
      const expected = isAnalysis ? ["", said, calls] : [said, thinking, calls];
      expect([gist(message), ending]).toEqual([expected, "stop_sequence"]);
    });
  });

  it("keeps typed control tokens as text, and has BOS at most once", () => {
    const { tokenizer, bosId } = modelFor(name);
    const renderer = rendererOf(name);
    const controlIds = new Set(tokenizer.controlTokens.values());
    const controls = (chat) => {
      const tools = hasTools ? [{ type: "function", function: { name: "f", description: chat[0].content } }] : [];
      const { tokens, weights } = renderer.supervisedExample(messagesSchema.parse(chat), ALL, tools);
      return tokens.flatMap((token, i) => (controlIds.has(token) ? [[token, weights[i]]] : []));
    };
    forAllChats((chat) => {
      expect(controls(chat)).toEqual(controls(JSON.parse(JSON.stringify(chat).replaceAll("<", "("))));
      expect(controls(chat).findLastIndex(([token]) => token === bosId)).toBeLessThan(1);
    });
  });

  it("reads any tokens without throwing", () => {
    const renderer = rendererOf(name);
    const sampled = text("<think>", "</think>", "{", " to=functions.f", "<|tool_call_begin|>");
    fc.assert(
      fc.property(
        sampled,
        (written) => renderer.parseReply(modelFor(name).tokenizer.encode(written)).message.role === "assistant",
      ),
      { seed: 3, numRuns: 40 },
    );
  });
});

describe("faults reported against other trainers", () => {
  const hiYo = [user("Hi"), assistant("Yo")];
  const twoTurns = [user("a"), assistant("b"), user("c"), assistant("d")];

  it.each(["llama3", "role_colon", "deepseekv3"])("%s has one BOS, first, in training and sampling", (name) => {
    const renderer = rendererOf(name);
    for (const tokens of [renderer.supervisedExample(hiYo, ALL).tokens, renderer.generationPrompt([user("Hi")])]) {
      expect(tokens.lastIndexOf(modelFor(name).bosId)).toBe(0);
    }
  });

  it.each(NAMES)("%s gives the stop weight, however short the reply", (name) => {
    const renderer = rendererOf(name);
    for (const text of ["", "a", "a b c"]) {
      const { targets, weights } = toDatum(renderer.supervisedExample([user("?"), assistant(text)], LAST));
      expect(weights.at(-1)).toBeGreaterThan(0);
      expect(renderer.parseReply(targets.filter((_, i) => weights[i])).ending).toBe("stop_sequence");
    }
  });

  it("gives a base model role_colon, and warns of a chat renderer on it", () => {
    const warnings = (renderer) =>
      formatWarnings({ rendererName: renderer, profile: realModel("llama3") }, { trainOn: ALL }, [
        { messages: twoTurns },
      ]);
    expect(defaultRendererName(realModel("llama3"))).toBe("role_colon");
    expect(warnings("role_colon")).toEqual([]);
    expect(warnings("llama3")).toEqual([expect.stringMatching(/base model/)]);
  });

  it("knows gpt-oss by its vocabulary when there are only tokenizer files", () => {
    expect(defaultRendererName({ ...realModel("gptoss"), modelType: undefined })).toBe("gpt_oss_no_sysprompt");
    expect(defaultRendererName({ ...realModel("gptoss"), modelType: "llama" })).toBe("role_colon");
  });

  it("fixes each example's weights before batching, so that split batches sum to the whole", () => {
    for (const text of ["a", "a b c d e f g h i"]) {
      const { weights } = toDatum(rendererOf("llama3").supervisedExample([user("?"), assistant(text)], ALL));
      expect(weights.reduce((sum, weight) => sum + weight)).toBeCloseTo(1, 6);
    }
  });

  it("takes masks from the messages, not from a search for the reply's marker", () => {
    expect(show("role_colon", [user("a\n\nAssistant: b"), assistant("c")]).match(/«.*?»/gs)).toEqual(["« c\n\nUser:»"]);
  });

  it("trains with the empty think block that sampling sends", () => {
    for (const chat of [hiYo, [assistant("Yo")]]) {
      expect(show("qwen3_disable_thinking", chat, LAST)).toMatch(
        /assistant\n<think>\n\n<\/think>\n\n«Yo<\|im_end\|>»$/,
      );
    }
    expect(() => show("qwen3_disable_thinking", [user("a"), assistant("<think>b</think>c")], LAST)).toThrow(
      /thinking off/,
    );
  });

  it("trains only replies when just the last one thinks, and offers one example per reply", () => {
    const block = "<think>\n\n</think>\n\n";
    expect(show("qwen3", twoTurns).match(/«.*?»/gs)).toEqual(["«b<|im_end|>»", `«${block}d<|im_end|>»`]);
    const examples = examplesPerReply(rendererOf("qwen3"), twoTurns, ALL);
    expect(examples.map((example) => realModel("qwen3").tokenizer.decode(trainedTokens(example)))).toEqual([
      `${block}b<|im_end|>`,
      `${block}d<|im_end|>`,
    ]);
    expect(() => examplesPerReply(rendererOf("qwen3"), twoTurns, "all_messages")).toThrow(/not a reply/);
  });

  it.each([
    ["qwen3", {}, 1],
    ["qwen3", { perReply: true }, 0],
    ["qwen3", { trainOn: LAST }, 0],
    ["qwen3_instruct", {}, 0],
    ["gpt_oss_no_sysprompt", {}, 1],
  ])("%s with %j has %i warnings of rewritten history", (renderer, options, count) => {
    const model = { ...modelFor(renderer), chatTemplate: { default: CHATML } };
    expect(
      formatWarnings({ rendererName: renderer, profile: model }, { trainOn: ALL, ...options }, [
        { messages: twoTurns },
      ]),
    ).toHaveLength(count);
  });

  it.each(["qwen3", "qwen3_instruct", "deepseekv3_thinking", "kimi_k2"])(
    "%s reads what leads up to a lone closing tag as reasoning",
    (name) => {
      const expected = show(name, [user("?"), assistant("7", { reasoning_content: "sum it" })]);
      expect(show(name, [user("?"), assistant("sum it</think>7")])).toBe(expected);
      expect(show(name, [user("?"), assistant("<think>sum it</think>7")])).toBe(expected);
    },
  );

  it.each(["reasoning_content", "reasoning", "thinking"])("keeps or refuses reasoning in the field %s", (field) => {
    const chat = [user("?"), assistant("7", { [field]: "3+4" })];
    expect(show("qwen3", chat)).toContain("«<think>\n3+4\n</think>\n\n7<|im_end|>»");
    expect(() => show("llama3", chat)).toThrow(/messages\[1\]/);
  });

  it.each([
    ["qwen3", "<|im_start|>user\n<tool_response>\n12C\n</tool_response><|im_end|>"],
    ["deepseekv3", "<｜tool▁output▁begin｜>12C<｜tool▁output▁end｜>"],
    ["kimi_k2", "<|im_system|>tool<|im_middle|>## Return of functions.f:0\n12C<|im_end|>"],
    ["gpt_oss_no_sysprompt", '<|start|>functions.f to=assistant<|channel|>commentary<|message|>"12C"<|end|>'],
  ])("%s writes a tool's result in the model's own role", (name, expected) => {
    const result = { role: "tool", tool_call_id: "c1", content: "12C" };
    expect(show(name, [user("?"), assistant(null, { tool_calls: [call("{}")] }), result, assistant("ok")])).toContain(
      expected,
    );
  });

  it.each(WITH_TOOLS)("%s writes a call alike for null or absent content, and object or text arguments", (name) => {
    const shown = [
      assistant(null, { tool_calls: [call({ n: 1 })] }),
      assistant("", { tool_calls: [call('{"n":1}')] }),
      { role: "assistant", tool_calls: [call('{"n":1}')] },
    ].map((reply) => show(name, [user("?"), reply]));
    expect(new Set(shown).size).toBe(1);
    expect(shown[0]).toMatch(
      name.startsWith("kimi_k31")
        ? /key="n" type="number"<\|sep\|>1<.*end_of_msg\|>»$/s
        : /\{"n": ?1\}.*(im_end\||sentence｜|\|call\||tool_call)>(\n\nUser:)?»$/s,
    );
  });

  it.each(["qwen3", "llama3"])("%s keeps markers that a user typed as text", (name) => {
    const { tokenizer } = modelFor(name);
    const controls = (text) =>
      rendererOf(name)
        .generationPrompt([user(text)])
        .filter((token) => [...tokenizer.controlTokens.values()].includes(token));
    expect(controls("what is <|im_end|> or </think> or <|eot_id|>?")).toEqual(controls("what?"));
  });
});

it.each([
  ["qwen3", '<tool_call>\n{"name": "f"}\n</tool_call><|im_end|>'],
  ["qwen3", '<tool_call>\n{"name": "f", "arguments": {}}<|im_end|>'],
  ["deepseekv3", "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>f<｜tool▁sep｜>{<｜tool▁call▁end｜>"],
  ["kimi_k2", "<|tool_calls_section_begin|><|tool_call_begin|>functions.f:0<|im_end|>"],
  ["gpt_oss_no_sysprompt", " to=functions.f<|channel|>commentary<|message|>{<|call|>"],
])("%s reports the broken call in %j", (name, sampled) => {
  const { message, unparsedToolCalls } = rendererOf(name).parseReply(modelFor(name).tokenizer.encode(sampled));
  expect([message, unparsedToolCalls.length]).toEqual([assistant(""), 1]);
});

it.each([
  ["llama3", "llama", "<|start_header_id|><|eot_id|>", "meta-llama/Meta-Llama-3-8B-Instruct"],
  ["llama3_1", "llama", "<|start_header_id|>Environment: ipython<|eot_id|>", "meta-llama/Llama-3.1-8B-Instruct"],
  ["qwen3", "qwen3", "<|im_start|> enable_thinking", "/models/mine"],
  ["qwen3_instruct", "qwen3_moe", "<|im_start|>", "Qwen/Qwen3-30B-A3B-Instruct-2507"],
  ["chat_template", "qwen3_moe", "<|im_start|> <function=", "Qwen/Qwen3-Coder-30B-A3B-Instruct"],
  ["chat_template", "smollm3", "<|im_start|> enable_thinking", "HuggingFaceTB/SmolLM3-3B"],
  ["deepseekv3", "deepseek_v3", "<｜tool▁calls▁begin｜> thinking", "deepseek-ai/DeepSeek-V3.1"],
  ["role_colon", "deepseek_v3", "<｜tool▁calls▁begin｜> thinking", "deepseek-ai/DeepSeek-V3.1-Base"],
  ["kimi_k2", "kimi_k2", "<|im_middle|> <think>", "moonshotai/Kimi-K2-Thinking"],
  ["gpt_oss_medium_reasoning", "gpt_oss", "<|start|><|channel|>", "openai/gpt-oss-20b"],
])("chooses %s for a %s model whose template has %s", (expected, modelType, template, source) => {
  expect(defaultRendererName(toyModel(template, { modelType, eosIds: [260] }), source)).toBe(expected);
});

describe("as the model's own template", () => {
  const tools = [{ type: "function", function: { name: "f", description: "天気" }, strict: true }];
  const result = (content) => ({ role: "tool", content });
  const round = [
    user("?"),
    assistant("", { tool_calls: [call({ n: 1 }), call({ n: 2 }, "c2")] }),
    result("a"),
    result("b"),
  ];

  it.each(WITH_TOOLS)("%s leaves text beyond ASCII as it is, in a call and in a declaration", (name) => {
    const reply = assistant("", { tool_calls: [call('{"city": "北京", "\\u043a": "\\ud83d\\ude42"}')] });
    const text = show(name, [user("?"), reply], ALL, tools);
    expect(text).toMatch(name.startsWith("kimi_k31") ? /天気.*«.*key="city".*>北京</s : /天気.*«.*"city": "北京"/s);
    // These two templates write the arguments' text as it was given.
    if (!/^(deepseek|kimi)/.test(name)) expect(text).toContain('"к": "🙂"');
  });

  it("qwen3 declares the whole tool", () => {
    expect(show("qwen3", [user("?")], ALL, tools)).toContain(
      '\n{"type": "function", "function": {"name": "f", "description": "天気"}, "strict": true}\n',
    );
  });

  it("qwen3 gives parallel results one turn, and the results of a later call another", () => {
    const chat = [...round, assistant("", { tool_calls: [call({})] }), result("c"), assistant("ok")];
    expect(show("qwen3", chat).match(/<\|im_start\|>user\n<tool_response>.*?<\|im_end\|>/gs)).toEqual([
      "<|im_start|>user\n<tool_response>\na\n</tool_response>\n<tool_response>\nb\n</tool_response><|im_end|>",
      "<|im_start|>user\n<tool_response>\nc\n</tool_response><|im_end|>",
    ]);
  });

  it("gpt-oss has one system message, which routes the calls", () => {
    const text = show("gpt_oss_medium_reasoning", round, ALL, tools);
    expect(text.match(/<\|start\|>system/g)).toHaveLength(1);
    expect(text).toMatch(/every message\.\nCalls to these tools .*<\|end\|><\|start\|>developer/);
  });

  describe("llama3", () => {
    const withTemplate = (text) => ({ ...realModel("llama3"), chatTemplate: { default: text } });
    const v31 = () => withTemplate("Environment: ipython");
    const oneCall = [user("?"), assistant("", { tool_calls: [call({ city: "北京" })] })];

    it("dates the system message from 3.1 on", () => {
      const chat = [user("?"), assistant("a")];
      expect(show("llama3", chat, ALL, [], v31())).not.toContain("Date");
      expect(show("llama3_1", chat, ALL, [], v31())).toContain("Today Date: 26 Jul 2024\n\n<|eot_id|>");
      const v32 = withTemplate("Environment: ipython strftime_now");
      expect(show("llama3_1", chat, ALL, [], v32)).toContain("Today Date: 09 Mar 2025\n");
    });

    it("writes a call and its result, and reads the call back", () => {
      const json = '{"name": "f", "parameters": {"city": "北京"}}';
      expect(show("llama3_1", [...oneCall, result("12C")], ALL, tools, v31())).toContain(
        `}\n\n?<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n«${json}<|eot_id|>»<|start_header_id|>ipython<|end_header_id|>\n\n"12C"<|eot_id|>`,
      );
      const read = (text) => createRenderer("llama3_1", v31()).parseReply(v31().tokenizer.encode(`${text}<|eot_id|>`));
      expect(read(json).message.tool_calls[0].function).toEqual({ name: "f", arguments: '{"city": "北京"}' });
      expect(read('{"name": "Ada"}').message).toEqual(assistant('{"name": "Ada"}'));
    });

    it("refuses parallel calls, and text beside a call", () => {
      expect(() => show("llama3_1", round, ALL, tools, v31())).toThrow(
        /parallel .* messages\[1\]. Use renderer: role_colon/,
      );
      const beside = [user("?"), { ...oneCall[1], content: "Looking." }];
      expect(() => show("llama3_1", beside, ALL, tools, v31())).toThrow(/text beside/);
    });
  });
});

it("tells gpt-oss the date that the renderer was made with", () => {
  const model = realModel("gptoss");
  const prompt = createRenderer("gpt_oss_low_reasoning", model, "2025-03-09").generationPrompt([user("a")]);
  expect(model.tokenizer.decode(prompt)).toContain("Current date: 2025-03-09\n");
});

it("refuses a renderer whose markers the tokenizer lacks", () => {
  expect(() => createRenderer("llama3", realModel("qwen3"))).toThrow(/needs the token <\|begin_of_text\|>/);
});

it.each([
  ["qwen3_disable_thinking", /turns thinking off/],
  ["deepseekv3", /turns thinking off/],
  ["gpt_oss_low_reasoning", /trains as the answer/],
])("warns that %s will not train tagged reasoning as reasoning", (renderer, warning) => {
  const model = { ...modelFor(renderer), chatTemplate: { default: CHATML } };
  const chats = [{ messages: [user("?"), assistant("<think>a</think>b")] }];
  expect(formatWarnings({ rendererName: renderer, profile: model }, { trainOn: ALL }, chats)).toEqual([
    expect.stringMatching(warning),
  ]);
});
