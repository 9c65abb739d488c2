import { describe, expect, it } from "vitest";
import { DatasetChecker } from "../../../../src/domain/data/datasets/dataset-checker.ts";
import { exampleSettingsSchema, examplesOfRow } from "../../../../src/domain/data/datasets/examples.ts";
import { toPairOfChats } from "../../../../src/domain/data/datasets/preferences.ts";
import { toChat, toEvalCase } from "../../../../src/domain/data/datasets/row-chats.ts";
import { createRenderer } from "../../../../src/domain/models/renderers/renderers.ts";
import { trainOnSchema } from "../../../../src/domain/models/renderers/train-on.ts";
import { CHATML, toyModel } from "../../../support/toy-model.ts";

const model = toyModel(CHATML);
const renderer = createRenderer("chat_template", model);
const [system, user, assistant] = ["system", "user", "assistant"].map((role) => (content, more = {}) => ({
  role,
  content,
  ...more,
}));
const row = (values) => ({ id: 0, line: 3, values });
const messagesOf = (values, mapping = {}) => toChat(row(values), mapping).messages;

/** The trained text of each of the row's examples. */
function trained(values, settings = {}) {
  return examplesOfRow(row(values), exampleSettingsSchema.parse(settings), renderer).map(({ tokens, weights }) =>
    model.tokenizer.decode(tokens.filter((_, i) => weights[i] > 0)).replaceAll("<|im_end|>", "."),
  );
}

async function surveyed(values, settings = {}) {
  const survey = new DatasetChecker(exampleSettingsSchema.parse(settings));
  await survey.add(row(values));
  return { usable: survey.usable.length, findings: survey.findings.list().map(({ code }) => code) };
}

describe("a message's mark", () => {
  const retried = (mark, others = {}) => ({
    messages: [
      user("Capital of Peru?", others),
      assistant("Quito", mark),
      user("Try again", others),
      assistant("Lima", others),
    ],
  });

  it.each([
    { weight: 0 },
    { loss: false },
    { trainable: false },
    { train: false },
    { loss_weight: 0 },
    { Weight: "0" },
    { masked: true },
  ])("%j keeps it from being trained under every train_on", (mark) => {
    expect(trained(retried(mark))).toEqual(["Lima."]);
    expect(trained(retried(mark), { per_reply: true })).toEqual(["Lima."]);
    for (const train_on of trainOnSchema.options) {
      const values = retried(mark, train_on === "customized" ? { trainable: true } : {});
      expect(trained(values, { train_on }).join(), train_on).not.toContain("Quito");
    }
  });

  it("trains a reply that train_on would pass over, and only once under per_reply", () => {
    expect(trained(retried({ weight: 1 }), { train_on: "last_assistant_message" })).toEqual(["Quito.Lima."]);
    expect(trained(retried({ weight: 1 }), { per_reply: true })).toEqual(["Quito.", "Lima."]);
  });

  it.each([
    [{ weight: 0.5 }, /Line 3: messages\[1\]\.weight: it is 0.5/],
    [{ weight: 1, loss: false }, /messages\[1\]: one key marks it to be trained, and another not/],
    [{ train_detail: [{ begin_offset: 0 }] }, /messages\[1\]\.train_detail: this cannot be used/],
  ])("%j refuses the row", (mark, message) => expect(() => trained(retried(mark))).toThrow(message));

  it("keeps a wrong reply from being an eval's target", () => {
    expect(toEvalCase(row({ messages: [user("Q"), assistant("Quito", { weight: 0 })] }), {}).target).toBeNull();
  });

  it("is implied for the replies inside a prompt that has a completion", () => {
    const prompt = [user("Capital of Peru?"), assistant("Quito"), user("Try again")];
    expect(trained({ prompt, completion: [assistant("Lima")] })).toEqual(["Lima."]);
  });
});

describe("an unpaired preference", () => {
  const rude = { prompt: "Hi", completion: "Go away." };

  it.each([
    [{ ...rude, label: false }, {}],
    [{ ...rude, label: "FALSE" }, { train_on: "all_tokens" }],
    [{ ...rude, label: false }, { columns: { input: "prompt", target: "completion" } }],
    [{ messages: [user("Hi"), assistant("Go away.")], label: false }, {}],
    [{ instruction: "Hi", output: "Go away.", kto_tag: false }, {}],
    [{ ...rude, label: "FALSCH" }, {}],
    [{ ...rude, weight: 0 }, {}],
    [{ q: "Hi", response: "Go away.", label: false }, { columns: { input: "q", target: "response" } }],
  ])("%j under %j is skipped and counted, and is no eval's target", async (values, settings) => {
    expect(await surveyed(values, settings)).toEqual({ usable: 0, findings: ["marked_untrained"] });
    expect(toEvalCase(row(values), settings).target).toBeNull();
  });

  it.each([
    [{ ...rude, label: true }, {}],
    [{ prompt: "Is 9 prime?", completion: "false", label: false }, {}],
    [{ text: "Hi", explanation: "Hello", label: false }, { columns: { input: "text", target: "explanation" } }],
    [{ ...rude, label: 0 }, { columns: { input: "prompt", target: "completion" } }],
  ])("%j under %j is trained", async (values, settings) => {
    expect(await surveyed(values, settings)).toEqual({ usable: 1, findings: [] });
  });

  it.each([0, "0.0", -1])("is refused if its label is %j, which could be a class", (label) => {
    expect(() => trained({ ...rude, label })).toThrow(/"label" is .*, which may mark a bad reply or name a class/);
  });
});

describe("a cell with one message", () => {
  it.each([
    { prompt: "Q", chosen: assistant("Yes"), rejected: assistant("No") },
    { prompt: "Q", chosen: JSON.stringify(assistant("Yes")), rejected: JSON.stringify(assistant("No")) },
    {
      conversations: [{ from: "human", value: "Q" }],
      chosen: { from: "gpt", value: "Yes" },
      rejected: { from: "gpt", value: "No" },
    },
    { input: { messages: [user("Q")] }, preferred_output: [assistant("Yes")], non_preferred_output: [assistant("No")] },
    { chosen_messages: [user("Q"), assistant("Yes")], rejected_messages: [user("Q"), assistant("No")] },
    { messages: [user("Q"), assistant("Yes")], rejected_messages: [user("Q"), assistant("No")] },
  ])("gives its text in %j", (values) => {
    expect(trained(values)).toEqual(["Yes."]);
    expect(toPairOfChats(row(values))).toEqual({
      chosen: [user("Q"), assistant("Yes")],
      rejected: [user("Q"), assistant("No")],
    });
  });

  it.each(
    [{ from: "bot", value: "Yes" }, [{ role: "model", content: "Yes" }], [{ type: "text", text: "Yes" }]].map(
      (cell) => [cell],
    ),
  )("gives the text of the completion %j", (completion) =>
    expect(trained({ prompt: "Q", completion })).toEqual(["Yes."]),
  );

  it.each(["[{'role': 'assistant', 'content': 'Yo'}]", "{'role': 'assistant', 'content': 'Yo'}"])(
    "is refused as Python prints it: %s",
    (completion) => expect(() => trained({ prompt: "Q", completion })).toThrow(/json.dumps/),
  );

  it("is read as messages under columns too", () => {
    const values = { asked: { messages: [system("S"), user("Q")] }, good: assistant("Yes"), bad: "No" };
    const { chosen } = toPairOfChats(row(values), { input: "asked", chosen: "good", rejected: "bad" });
    expect(chosen).toEqual([system("S"), user("Q"), assistant("Yes")]);
  });

  it.each(['{"name":"Ann","role":"assistant"}', '{"staff":[{"role":"assistant","content":"x"}]}'])(
    "is not seen in the wanted JSON %s",
    (a) => expect(trained({ q: "Q", a }, { columns: { input: "q", target: "a" } })).toEqual([`${a}.`]),
  );
});

describe("a column with a known meaning", () => {
  it.each([
    { system: "S", instruction: "Add", input: "1 2", chosen: "3", rejected: "4" },
    { system: "S", messages: [user("Add\n\n1 2"), assistant("3")] },
    { system_prompt: "S", instruction: "Add", context: "1 2", response: "3" },
    { system: "S", prompt: "Add\n\n1 2", input: "1 2", completion: "3", images: [] },
  ])("is used in %j", (values) =>
    expect(messagesOf(values)).toEqual([system("S"), user("Add\n\n1 2"), assistant("3")]),
  );

  it("is used even if the prompt happens to hold its text", () => {
    expect(messagesOf({ query: "Below 100?", input: "10", response: "Yes" })[0]).toEqual(user("Below 100?\n\n10"));
  });

  it("is warned of beside messages, unless they hold its text", async () => {
    const messages = [user("Where?"), assistant("In Lima")];
    expect((await surveyed({ messages, context: "Peru's capital" })).findings).toEqual(["unused_column"]);
    expect((await surveyed({ messages, context: "where?" })).findings).toEqual([]);
  });

  it("keeps the system message of a prompt that the two sides leave out", () => {
    const chosen = [user("Q"), assistant("A")];
    expect(messagesOf({ prompt: [system("S"), user("Q")], chosen, rejected: chosen })).toEqual([
      system("S"),
      ...chosen,
    ]);
  });

  it("keeps the prompt of a preference that goes on for several turns", () => {
    const chosen = [assistant("Which?"), user("This"), assistant("Done")];
    expect(messagesOf({ prompt: "Fix it", chosen, rejected: "No" })).toEqual([user("Fix it"), ...chosen]);
  });

  const chat = [user("What is this?"), assistant("A cat")];
  it.each([
    [{ messages: chat, images: ["cat.jpg"] }, /Line 3: "images" cannot be used/],
    [{ instruction: "Q", output: "A", audios: '["a.wav"]' }, /"audios" cannot be used/],
    [{ messages: chat, chat_template_kwargs: { enable_thinking: false } }, /"chat_template_kwargs" cannot be used/],
    [
      { messages: chat.with(0, user([{ type: "image_url", image_url: { url: "x" } }])) },
      /messages\[0\]\.content\[0\]: .*"image_url"/,
    ],
    [{ messages: chat.with(0, user([{ text: "Q" }, { image: { format: "png" } }])) }, /content\[1\]: .*"image"/],
    [
      { system: "Be kind", messages: [system("Be brief"), ...chat] },
      /"system" and the chat's own system message differ/,
    ],
  ])("refuses %j by name", (values, message) => expect(() => messagesOf(values)).toThrow(message));
});

describe("targets", () => {
  const settings = { columns: { input: "q", targets: "a" } };

  it("trains on each right answer", () => {
    expect(trained({ q: "A prime?", a: ["two", "three"] }, settings)).toEqual(["two.", "three."]);
    expect(trained({ q: "A prime?", a: "[2, 3, 2]" }, settings)).toEqual(["2.", "3."]);
    expect(trained({ q: "A prime?", a: [assistant("two")] }, settings)).toEqual(["two."]);
  });

  it("refuses a row with none, or with a blank one", async () => {
    expect(() => trained({ q: "Q", a: [] }, settings)).toThrow(/"a" lists no reply/);
    expect(await surveyed({ q: "Q", a: ["two", " "] }, settings)).toEqual({ usable: 0, findings: ["malformed_row"] });
  });
});
