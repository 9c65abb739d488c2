import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { JsonTokenizer } from "../../../../src/adapters/tokenizers/json-tokenizer.ts";
import { messagesSchema } from "../../../../src/domain/chat/message.ts";
import { isTemplateRenderer } from "../../../../src/domain/models/renderers/jinja/template-switches.ts";
import { createRenderer, rendererNameSchema } from "../../../../src/domain/models/renderers/renderers.ts";
import { trainedMessages, trainOnSchema } from "../../../../src/domain/models/renderers/train-on.ts";
import { formatWarnings } from "../../../../src/domain/models/renderers/warnings.ts";
import { CHATML, toyModel, toyTokenizerJson } from "../../../support/toy-model.ts";

const MARKERS =
  `<|begin_of_text|> <|start_header_id|> <|end_header_id|> <|eot_id|> <|start|> <|channel|> <|message|> <|end|>
  <|return|> <|call|> <｜begin▁of▁sentence｜> <｜end▁of▁sentence｜> <｜User｜> <｜Assistant｜> <|im_system|> <|im_user|>
  <|im_assistant|> <|im_middle|> <|open|> <|close|> <|sep|> <|end_of_msg|>`.split(/\s+/);
const tokenizer = new JsonTokenizer({
  ...toyTokenizerJson,
  added_tokens: [
    ...toyTokenizerJson.added_tokens,
    ...MARKERS.map((content, i) => ({ id: 265 + i, content, special: true })),
  ],
});
const modelWith = (template) => toyModel(template, { tokenizer });

const CALLS = "{% for c in m.tool_calls or [] %}{{ c.function.name }}({{ c.function.arguments | tojson }}){% endfor %}";
const withBody = (body) => `{{ tools | tojson if tools }}${CHATML.replace("{{ m.content }}", body)}`;
const COMPLETE = withBody(`{{ m.content }}${CALLS}`);

/** Each but the first two leaves out a part, or joins messages, as some model's own template does. */
const TEMPLATES = {
  "writes everything": COMPLETE,
  "takes arguments as text": COMPLETE.replace("c.function.arguments | tojson", "'' + c.function.arguments"),
  "has no tools": CHATML,
  "has no tools, and a BOS": `{{ bos_token }}${CHATML}`,
  "only declares tools": withBody("{{ m.content }}"),
  "writes the first call": COMPLETE.replace("m.tool_calls or []", "(m.tool_calls or [])[:1]"),
  "has no arguments": COMPLETE.replace("{{ c.function.arguments | tojson }}", ""),
  "has no text beside a call": withBody(`{{ m.content if not m.tool_calls }}${CALLS}`),
  "has no results": COMPLETE.replace("in messages", "in messages if m.role != 'tool'"),
  "has only a leading system message": withBody(`{{ m.content if m.role != 'system' or loop.first }}${CALLS}`),
  "has no reasoning": withBody(`{{ m.content.split('</think>')[-1] }}${CALLS}`),
  "stops before the calls": withBody(`{{ m.content }}{{ '<|im_end|>' if m.tool_calls }}${CALLS}`),
  "ends the last reply differently": COMPLETE.replace(
    "<|im_end|>",
    "{{ eos_token if loop.last and m.role == 'assistant' else '<|im_end|>' }}",
  ),
  "joins calls and results in one turn": COMPLETE.replace(
    "<|im_end|>",
    "{{ '<|im_end|>' if loop.last or not (m.tool_calls or m.role == 'tool') }}",
  ),
};
const SETUPS = [
  ...Object.entries(TEMPLATES).map(([what, template]) => [`chat_template that ${what}`, "chat_template", template]),
  ...rendererNameSchema.options.filter((name) => !isTemplateRenderer(name)).map((name) => [name, name, CHATML]),
  ["llama3_1 with its template", "llama3_1", `Environment: ipython${CHATML}`],
];

const seldom = fc.constantFrom(false, false, true);
const replyShape = (calls) =>
  fc.record({
    role: fc.constant("assistant"),
    text: calls ? seldom : fc.constant(true),
    thinks: seldom,
    tagged: seldom,
    calls: fc.constant(calls),
  });
const spoken = (role) => ({ role, text: true });
const round = fc
  .constantFrom(1, 1, 2)
  .chain((calls) => fc.tuple(replyShape(calls), fc.constant(Array(calls).fill(spoken("tool")))));
const turn = fc.tuple(
  fc.constantFrom([], [], [], [spoken("system")]),
  fc.constant(spoken("user")),
  fc.oneof(fc.constant([]), fc.array(round, { maxLength: 2 })),
  replyShape(0),
);

/** Every part is a word of its own, such as 語7語, and `words` lists those of each message that have to be written. */
const chats = fc
  .record({
    turns: fc.array(turn, { minLength: 1, maxLength: 2 }),
    dropped: fc.constantFrom(0, 0, 0, 1, 2),
    declares: seldom,
    trainOn: fc.constantFrom(...trainOnSchema.options),
    marks: fc.array(fc.constantFrom(undefined, undefined, true, false), { minLength: 5, maxLength: 5 }),
  })
  .map(({ turns, dropped, declares, trainOn, marks }) => {
    let count = 0;
    const all = turns.flat(4);
    const shapes = all.slice(0, Math.max(2, all.length - dropped));
    const words = [...shapes, "tools"].map(() => []);
    const word = (index) => {
      words[index]?.push(`語${++count}語`);
      return index === undefined ? "earlier" : `語${count}語`;
    };
    const messages = shapes.map(({ role, text, thinks, tagged, calls = 0 }, i) => {
      const thinking = thinks ? word(i === shapes.length - 1 ? i : undefined) : "";
      return {
        role,
        content: (thinking && tagged ? `<think>${thinking}</think>` : "") + (text ? word(i) : ""),
        reasoning_content: tagged ? "" : thinking,
        tool_calls: Array.from({ length: calls }, () => ({
          function: { name: word(i), arguments: { [word(i)]: [word(i)] } },
        })),
        trainable: marks[i % marks.length] ?? (trainOn === "customized" ? false : undefined),
      };
    });
    const declared = () => word(shapes.length);
    const tool = () => ({
      type: "function",
      function: {
        name: declared(),
        description: declared(),
        parameters: { type: "object", properties: { [declared()]: {} } },
      },
    });
    return { tools: declares ? [tool(), tool()] : [], messages: messagesSchema.parse(messages), words, trainOn };
  });

describe.each(SETUPS)("%s", (_, name, template) => {
  const model = modelWith(template);
  const renderer = createRenderer(name, model);
  const forAllChats = (check) => fc.assert(fc.property(chats, check), { seed: 8, numRuns: 100 });

  /** What the renderer writes, or else what the one that its refusal names does. */
  function written(work) {
    try {
      return work(renderer);
    } catch (error) {
      expect(error.code).toBe("invalid_data");
      const [, advised] = /(?:messages\[\d+\]|tool declarations).* Use renderer: (\w+)/.exec(error.message) ?? [];
      expect(advised, error.message).toBeDefined();
      return work(createRenderer(advised, model));
    }
  }

  it("writes every part of an example, and trains just the messages that it is told to", () =>
    forAllChats(({ messages, tools, words, trainOn }) => {
      const { tokens, weights } = written((each) => each.supervisedExample(messages, trainOn, tools));
      const text = tokenizer.decode(tokens);
      expect(words.flat().filter((word) => !text.includes(word))).toEqual([]);
      // Kimi has its own idea of a turn, and a result's header repeats the name of the call.
      if (name.startsWith("kimi_k2") && trainOn === "last_assistant_turn") return;
      const taught = tokenizer
        .decode(tokens.filter((_, i) => weights[i]))
        .replace(/functions\.\S+( to=assistant|:\d\n)|role="tool" tool="\S+"/g, "");
      const trained = trainedMessages(messages, trainOn);
      expect(words.slice(0, -1).map((own) => own.filter((word) => taught.includes(word)))).toEqual(
        words.slice(0, -1).map((own, i) => (trained[i] ? own : [])),
      );
    }));

  it("writes every part of a prompt", () =>
    forAllChats(({ messages, tools, words }) => {
      const text = tokenizer.decode(written((each) => each.generationPrompt(messages.slice(0, -1), tools)));
      expect(
        words
          .toSpliced(-2, 1)
          .flat()
          .filter((word) => !text.includes(word)),
      ).toEqual([]);
    }));
});

describe("a template with no place for tools", () => {
  const tools = [{ type: "function", function: { name: "weather", parameters: {} } }];
  const question = { role: "user", content: "Rain?" };
  const call = { type: "function", function: { name: "weather", arguments: '{"city": "Oslo"}' } };
  const reply = { role: "assistant", content: "", tool_calls: [call] };

  it.each([
    [CHATML, "qwen3_instruct"],
    [`{{ bos_token }}${CHATML}`, "role_colon"],
  ])("refuses them, and names a renderer that trains a call and reads it back", (template, advised) => {
    const model = toyModel(template);
    const renderer = createRenderer("chat_template", model);
    const advice = `Use renderer: ${advised}, which writes this chat.`;
    expect(() => renderer.generationPrompt([question], tools)).toThrow(`no place for the tool declarations. ${advice}`);
    expect(() => renderer.supervisedExample([question, reply], "all_assistant_messages")).toThrow(
      `no place for the tool call messages[1].tool_calls[0]. ${advice}`,
    );

    const other = createRenderer(advised, model);
    const { tokens, weights } = other.supervisedExample([question, reply], "all_assistant_messages", tools);
    expect(other.parseReply(tokens.filter((_, i) => weights[i]))).toEqual({ message: reply, ending: "stop_sequence" });
    const format = { rendererName: advised, profile: model };
    expect(
      formatWarnings(format, { trainOn: "all_assistant_messages" }, [{ messages: [question, reply], tools }]),
    ).toEqual([]);
  });

  it.each(["writes everything", "takes arguments as text"])("is not mistaken for one that %s", (what) => {
    const { tokens } = createRenderer("chat_template", modelWith(TEMPLATES[what])).supervisedExample(
      [question, reply],
      "all_assistant_messages",
      tools,
    );
    expect(tokenizer.decode(tokens)).toContain('weather({"city": "Oslo"})');
  });
});
