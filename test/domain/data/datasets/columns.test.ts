import { expect, it } from "vitest";
import { checkColumns } from "../../../../src/domain/data/datasets/columns.ts";
import { toChat, toEvalCase, toTrainingChat } from "../../../../src/domain/data/datasets/row-chats.ts";

const row = (values, line = 7) => ({ line, values });
const trained = (row, mapping) => toTrainingChat(row, toChat(row, mapping), mapping);
const [system, user, assistant] = ["system", "user", "assistant"].map((role) => (content) => ({ role, content }));
const columns = { input: "q", target: "a" };

it("makes a chat of columns, writing values that are not text as JSON", () => {
  const chat = trained(row({ q: "2+2", a: { sum: 4 } }), { columns, system_prompt: "Add." });
  expect(chat.messages).toEqual([system("Add."), user("2+2"), assistant('{"sum":4}')]);
});

it("leaves a chat's own system message alone", () => {
  const messages = [system("Mine."), user("Hi"), assistant("Yo")];
  expect(trained(row({ messages }), { system_prompt: "Other." }).messages).toEqual(messages);
});

it("never shows the model the reply that it is scored against", () => {
  const messages = [user("a"), assistant("b"), user("c"), assistant("d")];
  const prompt = messages.slice(0, 3);
  expect(toEvalCase(row({ messages }), {})).toEqual({ prompt, tools: [], target: "d" });
  expect(toEvalCase(row({ q: messages, a: 0 }), { columns })).toEqual({ prompt, tools: [], target: "0" });
  expect(toEvalCase(row({ messages: prompt }), {})).toEqual({ prompt, tools: [], target: null });
});

it.each([
  [{ q: "x", a: " " }, { columns }, /Line 7: "a" is empty/],
  [{ q: null, a: "x" }, { columns }, /Line 7: "q" is empty/],
  [{ mesages: [] }, {}, /Line 7: .* Did you mean "mesages"/],
  [{ messages: [user("Hi")] }, {}, /Line 7: there is no reply/],
  [{ messages: [user("Hi"), { content: "Yo" }] }, {}, /Line 7: messages\[1\]\.role/],
])("locates the fault in %j", (values, mapping, message) => {
  expect(() => trained(row(values), mapping)).toThrow(message);
});

it("suggests a column only when one is near", () => {
  const available = ["Text", "category"];
  expect(() => checkColumns({ input: "Text", target: "catgory" }, available)).toThrow(/columns.target: .*"category"\?/);
  expect(() => checkColumns({ input: " text" }, available)).not.toThrow();
  expect(() => checkColumns({ input: "prompt" }, available)).toThrow(/"prompt". The dataset has: Text, category/);
  expect(() => checkColumns(undefined, available)).toThrow(/Say which columns/);
  expect(() => checkColumns(undefined, ["messages"])).not.toThrow();
});

it("an eval's target is the answer without its reasoning, and a bare tool call is no target", () => {
  const targetOf = (reply) =>
    toEvalCase(
      row({
        messages: [
          { role: "user", content: "a" },
          { role: "assistant", ...reply },
        ],
      }),
      {},
    ).target;
  expect(targetOf({ content: "<think>3+4</think>\n7" })).toBe("7");
  expect(
    targetOf({ content: null, tool_calls: [{ type: "function", function: { name: "f", arguments: "{}" } }] }),
  ).toBeNull();
});
