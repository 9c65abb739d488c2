import { describe, expect, test } from "vitest";
import { ConstrainedReply } from "../../../../src/adapters/engine/grammar/constrained-reply.ts";
import { replyGrammar } from "../../../../src/adapters/engine/grammar/reply-grammar.ts";
import { advance, bytesOf } from "../../../../src/adapters/engine/grammar/state.ts";
import { Vocabulary } from "../../../../src/adapters/engine/grammar/vocabulary.ts";
import { JsonTokenizer } from "../../../../src/adapters/tokenizers/json-tokenizer.ts";
import { BYTE_CHARACTERS } from "../../../../src/adapters/tokenizers/tiktoken.ts";
import { textOf, thinkingOf } from "../../../../src/domain/chat/message.ts";
import { range } from "../../../../src/domain/collections.ts";
import { createRenderer } from "../../../../src/domain/models/renderers/renderers.ts";
import { replyOpening } from "../../../../src/domain/models/renderers/reply-opening.ts";
import { Pcg64 } from "../../../../src/domain/random.ts";
import { SCHEMAS, validatorOf } from "../../../support/json-schemas.ts";
import { CHATML, toyModel, toyTokenizerJson } from "../../../support/toy-model.ts";

/** Tokens that span parts of the grammar, hold part of a character, or look like a format's markers. */
const PIECES = [
  ...['{"', '":', '":"', '", "', '"}', '"}\n\n', "null", "name", "12", "abc", " card", "card", "\\u", "User:"],
  ...["<think", "</think", "think>", "<tool_call", "\xe6\x97", "\xa5\xe6", "\xe6\x97\xa5", '\xa5"', "\xf0\x9f"],
];
const FIRST_PIECE = 265;
const spelled = (piece) => Array.from(Buffer.from(piece, "latin1"), (byte) => BYTE_CHARACTERS[byte]).join("");

function toyTokenizer(added_tokens = toyTokenizerJson.added_tokens) {
  const pieces = Object.fromEntries(PIECES.map((piece, i) => [spelled(piece), FIRST_PIECE + i]));
  const { model } = toyTokenizerJson;
  const vocab = { ...Object.fromEntries(BYTE_CHARACTERS.map((character, id) => [character, id])), ĊĊ: 256, ...pieces };
  return new JsonTokenizer({ ...toyTokenizerJson, added_tokens, model: { ...model, vocab } });
}

/** The output layer is wider than the tokenizer, as in real models. */
const SIZE = FIRST_PIECE + PIECES.length + 3;

function formatOf(name, template, tokenizer = toyTokenizer()) {
  const renderer = createRenderer(name, toyModel(template, { tokenizer }));
  const vocabulary = new Vocabulary(tokenizer, SIZE);
  const request = { stop: renderer.stop, replyOpening: replyOpening(renderer, tokenizer) };
  const grammarOf = (constraint, maxTokens) => replyGrammar(constraint, { ...request, maxTokens }, vocabulary);

  /** Samples from a model that prefers the tokens of `script`, and then any token. */
  function sample(constraint, maxTokens, { seed = 0, script = [] } = {}) {
    const random = new Pcg64([seed]);
    const below = (count) => Math.floor(random.random() * count);
    const reply = new ConstrainedReply(grammarOf(constraint, maxTokens), maxTokens);
    const tokens = [];
    let passes = 0;
    for (; !reply.isComplete; passes++) {
      const preferred = script[passes] ?? (below(2) ? below(SIZE) : FIRST_PIECE + below(PIECES.length));
      tokens.push(
        reply.write(preferred, ({ length }) => below(length)),
        ...reply.finishIfDecided(),
      );
    }
    const { message, ending } = renderer.parseReply(tokens);
    expect([ending, tokens.length <= maxTokens]).toEqual(["stop_sequence", true]);
    return { text: textOf(message), reasoning: thinkingOf(message), passes, closedEarly: reply.closedEarly, tokens };
  }
  return { tokenizer, vocabulary, renderer, grammarOf, sample };
}

const json = (schema) => ({ type: "json", schema }) as const;
const LABELS = { type: "labels", labels: ["card", "card_lost", "日本", "top up"] } as const;
const chatMl = formatOf("chat_template", CHATML);

test.each(Object.entries(SCHEMAS))("%s: random tokens give valid JSON within any limit", (_, { schema }) => {
  const isValid = validatorOf(schema);
  const fewest = chatMl.vocabulary.fewestTokens(chatMl.grammarOf(json(schema), 60).start.ending).length;
  for (let seed = 0; seed < 15; seed++) {
    const { text, tokens } = chatMl.sample(json(schema), fewest + seed * 5, { seed });
    expect(isValid(text), text).toBe(true);
    expect(Buffer.concat(tokens.slice(0, -1).map((id) => chatMl.tokenizer.bytesOf(id)))).toEqual(Buffer.from(text));
  }
  expect(() => chatMl.grammarOf(json(schema), fewest - 1)).toThrow(`takes ${fewest} tokens`);
});

const withoutThinkTokens = toyTokenizer(toyTokenizerJson.added_tokens.slice(0, -2));

describe.each([
  ["qwen3", formatOf("qwen3", CHATML), true],
  ["qwen3_disable_thinking", formatOf("qwen3_disable_thinking", CHATML), false],
  ["qwen3_instruct, with think tags as text", formatOf("qwen3_instruct", CHATML, withoutThinkTokens), true],
  ["a template", chatMl, true],
  [
    "a template that opens a think block",
    formatOf("chat_template", CHATML.replace("assistant\n{% endif", "assistant\n<think>\n{% endif")),
    true,
  ],
  ["role_colon", formatOf("role_colon", undefined, withoutThinkTokens), true],
])("%s", (_, { renderer, sample, tokenizer }, reasons) => {
  function trainedOn(content) {
    const messages = [
      { role: "user", content: "?" },
      { role: "assistant", content },
    ] as const;
    const { tokens, weights } = renderer.supervisedExample(messages, "last_assistant_message");
    return tokens.filter((_, i) => weights[i]);
  }

  test("random tokens give a label, or JSON that is read back whole", () => {
    const isValid = validatorOf({ type: "array" });
    for (let seed = 0; seed < 20; seed++) {
      expect(LABELS.labels).toContain(sample(LABELS, 25 + seed * 10, { seed }).text);
      expect(isValid(sample(json({ items: { type: "string" } }), 25 + seed * 10, { seed }).text)).toBe(true);
    }
  });

  test("a trained reply is left as it is, even with no token to spare", () => {
    for (const [constraint, text] of [
      ...LABELS.labels.map((label) => [LABELS, label] as const),
      [json({ type: "object" }), '{"a": [1, "é"],"b":null}'] as const,
    ]) {
      const script = trainedOn(text);
      expect(sample(constraint, script.length, { script })).toMatchObject({ text, closedEarly: false });
    }
  });

  test("a string cannot hold a marker at which the reply would be split", () => {
    for (const marker of ["</think>", "<tool_call>"]) {
      const script = [...trainedOn('"a"').slice(0, trainedOn('"a"').indexOf(97)), ...Buffer.from(`${marker}b"`)];
      expect(JSON.parse(sample(json({ type: "string" }), 60, { script }).text)).toContain(marker.slice(0, -1));
    }
  });

  if (!reasons) return;
  test("reasoning is free, and ends in time for the model to choose its answer", () => {
    const script = trainedOn("<think>hm {</think>top up");
    expect(sample(LABELS, 200, { script })).toMatchObject({ text: "top up", reasoning: "hm {" });

    const endless = [...script.slice(0, script.indexOf(tokenizer.encode("{")[0])), ...Array(200).fill(97)];
    const replies = range(12).map((seed) => sample(LABELS, 200, { script: endless, seed }));
    for (const { reasoning, closedEarly } of replies)
      expect([reasoning.length > 50, closedEarly]).toEqual([true, false]);
    expect(new Set(replies.map(({ text }) => text)).size).toBeGreaterThan(1);
  });
});

test("the model is asked only until the answer is decided", () => {
  const passesFor = (label) =>
    chatMl.sample(LABELS, 20, { script: chatMl.tokenizer.encode(`${label}<|im_end|>`) }).passes;
  expect(["top up", "card", "card_lost"].map(passesFor)).toEqual([1, 5, 5]);
});

test("an answer that runs out of tokens is closed, and says so", () => {
  const script = chatMl.tokenizer.encode(`["${"a".repeat(30)}`);
  expect(chatMl.sample(json({}), 10, { script })).toMatchObject({ text: '["aaaaa"]', closedEarly: true });
});

test("the mask holds exactly the tokens that the grammar reads", () => {
  const { vocabulary, grammarOf } = chatMl;
  for (const { schema, values } of Object.values(SCHEMAS)) {
    let state = grammarOf(json(schema), 60).start;
    for (const byte of bytesOf(JSON.stringify(values.at(-1)))) {
      state = advance(state, byte);
      const read = range(SIZE).filter((id) => vocabulary.symbols[id] && advance(state, vocabulary.symbols[id]));
      expect(vocabulary.allowedAfter(state).sort((a, b) => a - b)).toEqual(read);
    }
  }
});

test("a SentencePiece model writes its leading space, and bytes for what its vocabulary lacks", () => {
  const bytes = range(256).map((byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`);
  const spellings = ["<unk>", "<s>", "</s>", ...bytes, "▁", "c", "a", "r", "d", "▁c"];
  const space = { pattern: { String: " " }, content: "▁" };
  const tokenizer = new JsonTokenizer({
    model: {
      type: "BPE",
      byte_fallback: true,
      vocab: Object.fromEntries(spellings.map((each, id) => [each, id])),
      merges: ["▁ c"],
    },
    added_tokens: spellings.slice(0, 3).map((content, id) => ({ id, content, special: true })),
    normalizer: { type: "Replace", ...space },
    decoder: {
      type: "Sequence",
      decoders: [
        { type: "Replace", pattern: { String: "▁" }, content: " " },
        { type: "ByteFallback" },
        { type: "Fuse" },
        { type: "Strip", content: " ", start: 1, stop: 0 },
      ],
    },
  });
  const template =
    "{% for m in messages %}{{ ' ' + m.content + '</s>' if m.role == 'assistant' else '<s>' + m.content + ':' }}{% endfor %}";
  const { sample } = formatOf("chat_template", template, tokenizer);
  for (const label of LABELS.labels) {
    expect(sample(LABELS, 20, { script: tokenizer.encode(` ${label}</s>`) }).text).toBe(label);
  }
});
