import { Readable } from "node:stream";
import { expect, it } from "vitest";
import { checkRows } from "../../../../src/app/data/datasets/check-rows.ts";
import { parseExactJson } from "../../../../src/domain/data/datasets/exact-json.ts";
import { roleFaults } from "../../../../src/domain/data/datasets/role-order.ts";
import { toChat, toTrainingChat } from "../../../../src/domain/data/datasets/row-chats.ts";

const trained = (row, mapping) => toTrainingChat(row, toChat(row, mapping), mapping);
const [system, user, assistant] = ["system", "user", "assistant"].map((role) => (content) => ({ role, content }));
const [S, U, A] = [system("S"), user("Q"), assistant("A")];
const call = (...ids) => ({
  ...assistant(""),
  tool_calls: ids.map((id) => ({ id, function: { name: "f", arguments: "{}" } })),
});
const result = (tool_call_id) => ({ role: "tool", content: "1", tool_call_id });
const chatOf = (values, mapping = {}) => trained({ line: 1, values }, mapping);

it.each([
  { messages: [S, U, A] },
  { " Messages": JSON.stringify([{ Role: "Developer", Content: "S" }, { role: " USER ", content: "Q" }, A]) },
  {
    system: "S",
    conversations: [
      { from: "Human", value: "Q" },
      { from: "gpt", value: "A" },
    ],
  },
  { system: "S", Instruction: "Q", input: "", output: "A" },
  { messages: "", prompt: [S, U], completion: [A] },
  { system: "S", prompt: "Q", chosen: "A", rejected: "B" },
  { prompt: "Q", chosen: [S, U, A], rejected: [S, U, assistant("B")] },
])("recognises %j", (values) => expect(chatOf(values)).toEqual({ messages: [S, U, A], tools: [] }));

it("puts Alpaca's history first, and its input below the instruction", () => {
  const { messages } = chatOf({ instruction: "Add", input: "1 2", output: 3, history: [["Q", "A"]] });
  expect(messages).toEqual([U, A, user("Add\n\n1 2"), assistant("3")]);
});

it("leaves a reply that is a list of records as text", () => {
  const a = '[{"name":"Ann","role":"chair"}]';
  expect(chatOf({ q: "Q", a, tools: "saw" }, { columns: { input: "q", target: "a" } }).messages).toEqual([
    U,
    assistant(a),
  ]);
});

it.each(['{"a":1}', '{"a":"x","b":2}', '{"a":1.0,"b":[1e3,12345678901234567890]}'])(
  "keeps the arguments %s and the tools as written",
  (args) => {
    const tool = `{"parameters":{"z":{},"a":null},"name":"f"}`;
    const openAi = `{"tools":[${tool}],"messages":[${JSON.stringify(U)},{"role":"assistant","tool_calls":[{"function":{"name":"f","arguments":${args}}}]}]}`;
    const conversations = [U, { from: "Function Call", value: `{"name":"f","arguments":${args}}` }];
    for (const values of [parseExactJson(openAi), { conversations, tools: `[${tool}]` }]) {
      const { messages, tools } = chatOf(values);
      expect(messages[1].tool_calls[0].function.arguments).toBe(args);
      expect(JSON.stringify(tools)).toBe(`[{"type":"function","function":${tool}}]`);
    }
  },
);

it("gives the line, the message and the reason of every fault", async () => {
  const chats = [
    [U, A],
    [U, call("a"), A],
    [U, A, U],
    [U, result("z"), assistant(" ")],
    [{ role: "usr", content: "Q" }, { role: "assistant" }],
  ];
  const rows = Readable.from(chats.map((messages, i) => ({ line: i + 1, values: { messages } })));
  const { faults } = await checkRows(rows, (row) => trained(row, { system_prompt: "S" })).catch((error) => error);
  expect(faults.map(({ where, message }) => `${where} ${message}`)).toEqual(
    [
      /line 2 messages\[1\]: the call to f has no result/,
      /line 3 messages\[2\]: the chat ends on a user/,
      /line 4 messages\[1\]: .* answers no open call/,
      /line 4 messages\[2\]: .* is empty/,
      /line 5 messages\[0\]\.role/,
      /line 5 messages\[1\]\.content/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

it("accepts results in any order and a last call, and only notes unusual turns", () => {
  expect(roleFaults([S, U, call("a", "b"), result("b"), result("a"), A, U, call("c")])).toEqual([]);
  expect(roleFaults([A, U, U, S, A])).toMatchObject([0, 2, 3, 4].map((index) => ({ index, fatal: false })));
});

it("takes one message with a list of results for the answer to as many parallel calls", () => {
  const answered = (content) => roleFaults([U, call("a", "b"), { role: "tool", content }, A]);
  expect(answered("[1, 2]")).toEqual([]);
  expect(answered("[1]")).toMatchObject([{ fatal: true }]);
});
