import { expect, test } from "vitest";
import { createClient } from "../../../src/adapters/client/client.ts";
import { loadConfig } from "../../../src/app/config/load-config.ts";
import { TunesmithError } from "../../../src/domain/errors.ts";
import { collect } from "../../../src/domain/page.ts";
import { filesWith, textOfBackup } from "../../support/deleted-text.ts";
import { openAiAt, serveScripted } from "../../support/scripted-model.ts";

const model = "far:big";
const user = (content) => ({ role: "user", content });
const ask = (content, fields = {}) => ({ model, messages: [user(content)], store: true, ...fields });
const idsOf = async (list) => (await collect(list)).map(({ id }) => id);

test("only a chat with `store` is kept, and once deleted it is in no file and no new backup", async () => {
  const { api, openai } = await serveScripted(({ messages }) => `${messages[0].content} again`);
  const client = createClient({ url: api.url });
  async function chatEveryWay(text, store) {
    const fields = { store, metadata: { note: text } };
    for (const stream of [false, true]) {
      const replies = [
        await openai.chat.completions.create(ask(text.repeat(stream ? 2000 : 1), { ...fields, stream })),
        await openai.responses.create({ model, input: text, instructions: text, ...fields, stream }),
      ];
      if (stream) await Promise.all(replies.map(collect));
    }
  }
  for (const store of [undefined, false]) await chatEveryWay("UNASKED", store);
  for (const text of ["MARKER", "KEPT"]) await chatEveryWay(text, true);
  expect(filesWith("UNASKED", api.dataDir)).toBe("");
  expect(filesWith("MARKER", api.dataDir)).toMatch(/tunesmith.db/);

  const [response, completion, ...rest] = await idsOf(client.storedChats({ metadata: { note: "MARKER" } }));
  expect(rest).toHaveLength(2);
  await openai.responses.delete(response);
  await openai.chat.completions.delete(completion);
  await expect(client.deleteStoredChats({ metadata: {} })).rejects.toThrow("Say which chats");
  expect(await client.deleteStoredChats({ metadata: { note: "MARKER" } })).toEqual({ deleted: 2 });
  expect(filesWith("MARKER", api.dataDir)).toBe("");
  const backup = await textOfBackup(loadConfig({ env: {} }), api.dataDir);
  expect([backup.includes("MARKER"), backup.includes("KEPT again")]).toEqual([false, true]);
});

test("OpenAI's client lists, reads, relabels and deletes stored completions, and a chat-only key only its own", async () => {
  const { api, openai } = await serveScripted(() => "Hi");
  const { completions } = openai.chat;
  const first = await completions.create(ask("one", { metadata: { app: "a&b" } }));
  const second = await completions.stream(ask("two", { model: "far:small" })).finalChatCompletion();
  const response = await openai.responses.create({ model, input: "three", store: true });
  expect(await completions.retrieve(first.id)).toEqual({ ...first, metadata: { app: "a&b" } });
  expect(await collect(completions.messages.list(second.id))).toMatchObject([user("two")]);
  expect(await idsOf(completions.list({ limit: 1 }))).toEqual([first.id, second.id]);
  expect(await idsOf(completions.list({ order: "desc" }))).toEqual([second.id, first.id]);
  expect(await idsOf(completions.list({ model: "far:small" }))).toEqual([second.id]);
  await completions.update(second.id, { metadata: { app: "c" } });
  expect(await idsOf(completions.list({ metadata: { app: "a&b" } }))).toEqual([first.id]);
  expect(await idsOf(completions.list({ metadata: { app: "c" } }))).toEqual([second.id]);
  await expect(completions.retrieve(response.id)).rejects.toMatchObject({ status: 404 });
  await expect(completions.create(ask("x", { metadata: { n: 1 } }))).rejects.toMatchObject({ param: "metadata.n" });
  await completions.create(ask("x", { metadata: { n: 1 }, store: false }));

  const owner = createClient({ url: api.url, apiKey: api.key });
  const keys = await Promise.all(["chat", "chat", "read"].map((access) => owner.createKey({ name: "app", access })));
  const [app, other, reader] = keys.map(({ key }) => openAiAt(api, key));
  const own = await app.chat.completions.create(ask("mine"));
  expect(await idsOf(app.chat.completions.list())).toEqual([own.id]);
  expect(await idsOf(createClient({ url: api.url, apiKey: keys[1].key }).storedChats())).toEqual([]);
  for (const { id } of [own, first]) {
    const theirs = other.chat.completions;
    for (const attempt of [theirs.retrieve, theirs.delete, (id) => theirs.update(id, { metadata: {} })]) {
      await expect(attempt.call(theirs, id)).rejects.toMatchObject({ status: 404 });
    }
    await expect(theirs.messages.list(id)).rejects.toMatchObject({ status: 404 });
  }
  await expect(app.responses.retrieve(response.id)).rejects.toMatchObject({ status: 404 });
  await expect(app.responses.inputItems.list(response.id)).rejects.toMatchObject({ status: 404 });
  await expect(app.responses.create({ model, input: "Go on", previous_response_id: response.id })).rejects.toThrow(
    "no stored response",
  );
  expect(await idsOf(reader.chat.completions.list())).toEqual([first.id, second.id, own.id]);

  const { completions: all } = openAiAt(api, api.key).chat;
  for await (const { id } of all.list({ limit: 1 })) await all.delete(id);
  expect(await idsOf(owner.storedChats())).toEqual([response.id]);
});

test("complete replies become rows that sft takes as they are, and the others are counted", async () => {
  const call = (text) => ({ type: "function", id: "c1", function: { name: "look", arguments: text } });
  const replies = {
    cut: { text: "me", finishReason: "length" },
    refused: { text: "No.", finishReason: "refusal" },
    empty: " ",
    broken: { toolCalls: [call('{"a')] },
    call: { toolCalls: [call("{}")], finishReason: "tool_calls" },
    cat: { text: "meow", reasoning: "It is a cat." },
  };
  const { api, openai } = await serveScripted(({ messages }) => {
    if (messages.at(-1).content === "fail") throw new TunesmithError("invalid_data", "It broke.");
    return replies[messages.at(-1).content] ?? "woof";
  });
  const client = createClient({ url: api.url });
  const { completions } = openai.chat;
  const tools = [{ type: "function", function: { name: "look" } }];
  const strictTools = [{ type: "function", function: { name: "look", strict: false } }];
  await expect(completions.create(ask("fail"))).rejects.toThrow("It broke.");
  await completions.create(ask("cut", { n: 2 }));
  for (const text of ["refused", "empty"]) await completions.create(ask(text));
  for (const text of ["broken", "call"]) await completions.create(ask(text, { tools: strictTools }));
  await completions.create(ask("", { messages: [user("a"), { role: "assistant", content: "" }, user("b")] }));
  const metadata = { app: "vet" };
  await completions.create(ask("cat", { metadata }));
  const cut = await openai.responses.create({ model, input: "cut", store: true });
  const next = { model, input: "dog", instructions: "Be a pet.", previous_response_id: cut.id, store: true, metadata };
  const { id } = await openai.responses.create(next);

  const dataset = await client.datasetFromChats({ name: "traffic" });
  expect(dataset.warnings).toEqual([
    "Left out 3 replies cut off by the token limit.",
    ...["refused", "no text", "not JSON", "training would refuse"].map((why) => expect.stringContaining(why)),
  ]);
  const assistant = (content, fields) => ({ role: "assistant", content, ...fields });
  const context = [{ role: "system", content: "Be a pet." }, user("cut"), assistant("me", { trainable: false })];
  expect((await collect(client.datasetRows("traffic"))).map(({ values }) => values)).toEqual([
    { messages: [user("call"), assistant("", { tool_calls: [call("{}")] })], tools, chat_id: expect.any(String) },
    { messages: [user("cat"), assistant("meow", { reasoning_content: "It is a cat." })], chat_id: expect.any(String) },
    { messages: [...context, user("dog"), assistant("woof")], chat_id: id },
  ]);

  const filter = { model, metadata, since: "2020-01-01" };
  expect(await client.datasetFromChats({ name: "vet", ...filter })).toMatchObject({
    rows: 2,
    warnings: [],
    origin: { type: "chats", filter },
  });
  const run = await api.run({ kind: "sft", base_model: "builtin/tiny", dataset: "vet", test_size: 0, max_steps: 1 });
  expect(run.error).toBeNull();
  await expect(client.datasetFromChats({ name: "none", before: "2020-01-01" })).rejects.toThrow("No stored chat");
  await expect(client.datasetFromChats({ name: "none", since: "yesterday" })).rejects.toThrow("expected a date");
});
