import fc from "fast-check";
import { trainOnSchema } from "../../../src/domain/models/renderers/train-on.ts";

const WORDS = [
  ...[
    "card",
    "Refund",
    " the",
    "I'LL",
    "don't",
    "camelCase",
    "1234567",
    "£3.50",
    "?",
    ".",
    "<b>",
    "{{ x }}",
    "\\",
    '"',
  ],
  ...[" ", "   ", "\n", "\n\n", "\r\n", "\t", "\u00A0", "\u0085", "\u001C", "\u2028", "\u3000", "\uFEFF", "\u200B"],
  ...["é", "e\u0301", "日本語", "汉字abc", "한국어", "Привет", "مرحبا", "हिन्दी", "🙂", "👩‍👩‍👧", "ǅ", "٣٤"],
];
const ARGUMENTS = [
  "{}",
  '{"city":"Zürich"}',
  '{"b": 1.0, "2": [true, null], "a": {"x": "🙂\\n"}}',
  '{ "id": 12345678901234567890, "rate": 1e-7, "big": 1E22 }',
];
const TOOLS = [
  { name: "now", description: "The time", parameters: { type: "object", properties: {} } },
  {
    name: "get_weather",
    description: "Météo for a city.\nIn °C.",
    parameters: {
      type: "object",
      properties: {
        city: { type: "string", description: "Its name" },
        unit: { type: "string", enum: ["c", "f"], default: "c" },
        days: { type: "array", items: { type: "integer" } },
        near: { type: "object", properties: { km: { type: "number" } } },
        note: { type: ["string", "null"] },
      },
      required: ["city"],
    },
  },
].map((tool) => ({ type: "function", function: tool }));

const weighted = (...choices) => fc.oneof(...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const some = (arbitrary, minLength, maxLength) => fc.array(arbitrary, { minLength, maxLength });
const sometimes = (arbitrary, odds) => weighted([odds, fc.constant([])], [1, arbitrary]);

const words = some(fc.constantFrom(...WORDS), 1, 10).map((parts) => parts.join(""));
export const plainText = weighted([30, words], [3, fc.string({ unit: "grapheme" })], [1, fc.constant("")]);

/** With no white space at either end, which templates trim or merge with a header. */
const enclosed = plainText.map((text) => `(${text})`);
export const plainChat = some(fc.tuple(enclosed, enclosed), 1, 3).map((turns) =>
  turns.flatMap(([user, assistant]) => [
    { role: "user", content: user },
    { role: "assistant", content: assistant },
  ]),
);

/** `typed` is a control token for users to type. Formats without thinking and tools get those only now and then. */
export function generatedChats({ typed, rich, seed, count }) {
  const odds = rich ? 2 : 30;
  const userText = weighted([60, plainText], [1, words.map((text) => text + typed)]);
  const thought = fc.tuple(words, plainText).map(([thinking, text]) => [
    { type: "thinking", thinking },
    { type: "text", text },
  ]);
  const tagged = fc.tuple(words, words).map(([thinking, text]) => `<think>${thinking}</think>${text}`);
  const content = weighted([2 * odds, plainText], [2, thought], [1, tagged]);
  const call = fc.record({ tool: fc.constantFrom(...TOOLS), text: fc.constantFrom(...ARGUMENTS) });
  const toolRound = fc.tuple(content, some(call, 1, 2), plainText).map(([content, calls, result]) => {
    const tool_calls = calls.map(({ tool, text }, i) => ({
      type: "function",
      id: `functions.${tool.function.name}:${i}`,
      function: { name: tool.function.name, arguments: text },
    }));
    const results = tool_calls.map(({ id, function: { name } }) => ({
      role: "tool",
      content: result,
      tool_call_id: id,
      name,
    }));
    return [{ role: "assistant", content, tool_calls }, ...results];
  });
  const turn = fc
    .tuple(userText, sometimes(some(toolRound, 1, 2), odds), content)
    .map(([question, rounds, content]) => [
      { role: "user", content: question },
      ...rounds.flat(),
      { role: "assistant", content },
    ]);
  const chat = fc.record({
    system: some(plainText, 0, 1),
    turns: some(turn, 1, 3),
    // Dropping the end gives chats that stop at a question, a call or a result.
    dropped: fc.constantFrom(0, 0, 0, 0, 0, 1, 2),
    tools: sometimes(fc.subarray(TOOLS, { minLength: 1 }), odds),
    trainOn: fc.constantFrom(...trainOnSchema.options),
    flags: some(fc.boolean(), 5, 5),
    maxLength: fc.constantFrom(20, 60, 4096),
  });
  return fc.sample(chat, { seed, numRuns: count, unbiased: true }).map(({ system, turns, dropped, flags, ...rest }) => {
    const all = [...system.map((content) => ({ role: "system", content })), ...turns.flat()];
    const messages = all
      .slice(0, Math.max(system.length + 2, all.length - dropped))
      .map((message, i) =>
        rest.trainOn === "customized" ? { ...message, trainable: flags[i % flags.length] } : message,
      );
    return { messages, ...rest };
  });
}
