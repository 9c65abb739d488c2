import { expect, test } from "vitest";
import { TunesmithError } from "../../../src/domain/errors.ts";
import { collect } from "../../../src/domain/page.ts";
import { serveScripted } from "../../support/scripted-model.ts";

const model = "far:big";
const WEATHER = { type: "function", name: "weather", parameters: { type: "object" } };
const callOf = (city) => ({ type: "function", function: { name: "weather", arguments: JSON.stringify({ city }) } });

test("a tool loop reaches the model as the same chat, whether the client sends the items or a stored response's id", async () => {
  const { openai, requests } = await serveScripted(({ messages }) =>
    messages.at(-1).role === "tool"
      ? { text: "Cold.", usage: { inputTokens: 7, outputTokens: 2 } }
      : {
          text: "Looking.",
          reasoning: "Two cities.",
          toolCalls: ["Oslo", "Riga"].map(callOf),
          finishReason: "tool_calls",
        },
  );
  const input = [
    { role: "developer", content: "Use Celsius." },
    { role: "user", content: [{ type: "input_text", text: "Weather?" }] },
  ];
  const asked = { model, tools: [WEATHER], instructions: "Be brief." };
  const first = await openai.responses.create({ ...asked, input, store: true, tool_choice: "required" });
  expect(first).toMatchObject({ status: "completed", output_text: "Looking.", usage: null, store: true });
  expect(first.output.map(({ type }) => type)).toEqual(["reasoning", "message", "function_call", "function_call"]);
  expect(requests[0]).toMatchObject({ toolChoice: "required", tools: [{ function: { name: "weather" } }] });
  expect(requests[0].messages[0]).toEqual({ role: "system", content: "Be brief.\n\nUse Celsius." });

  const ids = first.output.slice(2).map(({ call_id }) => call_id);
  const results = ids.map((call_id) => ({ type: "function_call_output", call_id, output: "-3" }));
  const second = await openai.responses.create({ model, input: [...input, ...first.output, ...results] });
  expect(second).toMatchObject({ output_text: "Cold.", store: false, usage: { input_tokens: 7, total_tokens: 9 } });
  expect(requests[1].messages).toEqual([
    { role: "system", content: "Use Celsius." },
    { role: "user", content: "Weather?" },
    {
      role: "assistant",
      content: [
        { type: "thinking", thinking: "Two cities." },
        { type: "text", text: "Looking." },
      ],
      tool_calls: ["Oslo", "Riga"].map((city, i) => ({ ...callOf(city), id: ids[i] })),
    },
    ...ids.map((tool_call_id) => ({ role: "tool", content: "-3", tool_call_id, name: "weather" })),
  ]);
  const third = await openai.responses.create({ model, input: results, previous_response_id: first.id, store: true });
  expect(requests[2].messages).toEqual(requests[1].messages);

  expect(await openai.responses.retrieve(first.id)).toEqual(first);
  const listed = await collect(openai.responses.inputItems.list(third.id, { order: "asc", limit: 3 }));
  await openai.responses.create({ model, input: listed });
  expect(requests[3].messages).toEqual(requests[1].messages);

  await openai.responses.delete(first.id);
  for (const { id } of [first, second]) {
    await expect(openai.responses.retrieve(id)).rejects.toMatchObject({ status: 404 });
    await expect(openai.responses.create({ model, input: "Hi", previous_response_id: id })).rejects.toMatchObject({
      param: "previous_response_id",
      message: expect.stringContaining("store: true"),
    });
  }
});

test("a stream has the protocol's events in order, and says when it is cut off or fails", async () => {
  const { api, openai } = await serveScripted(({ messages: [{ content }] }, { onDelta }) => {
    if (content === "fail early") throw new TunesmithError("invalid_data", "Too long.");
    onDelta({ type: "reasoning", text: "Hm." });
    for (const text of ["Hel", "lo"]) onDelta({ type: "text", text });
    if (content === "fail late") throw new TunesmithError("invalid_data", "It broke.");
    const ending = content === "cut" ? { finishReason: "length" } : { toolCalls: [callOf("Oslo")] };
    return { text: "Hello", reasoning: "Hm.", ...ending };
  });
  async function eventsOf(input) {
    const body = JSON.stringify({ model, input, stream: true, store: true, tools: [WEATHER] });
    const text = await (await fetch(`${api.url}/v1/responses`, { method: "POST", body })).text();
    return text
      .trimEnd()
      .split("\n\n")
      .map((frame, sequence_number) => {
        const [, type, data] = /^event: (.*)\ndata: (.*)$/.exec(frame);
        expect(JSON.parse(data)).toMatchObject({ type, sequence_number });
        return JSON.parse(data);
      });
  }

  const events = await eventsOf("Hi");
  const item = (...inner) => ["output_item.added", ...inner, "output_item.done"];
  const part = (...inner) => item("content_part.added", ...inner, "content_part.done");
  expect(events.map(({ type }) => type.replace("response.", ""))).toEqual([
    ...["created", "in_progress"],
    ...part("reasoning_text.delta", "reasoning_text.done"),
    ...part("output_text.delta", "output_text.delta", "output_text.done"),
    ...item("function_call_arguments.delta", "function_call_arguments.done"),
    "completed",
  ]);
  const { response } = events.at(-1);
  expect(events.flatMap((event) => (event.type.endsWith("item.done") ? [event.item] : []))).toEqual(response.output);
  expect(await api.get(`/v1/responses/${response.id}`)).toEqual(response);

  const snapshots = [];
  const cut = openai.responses.stream({ model, input: "cut" });
  cut.on("response.output_text.delta", ({ snapshot }) => snapshots.push(snapshot));
  expect(await cut.finalResponse()).toMatchObject({
    status: "incomplete",
    incomplete_details: { reason: "max_output_tokens" },
    output: [{ status: "completed" }, { status: "incomplete" }],
  });
  expect(snapshots).toEqual(["Hel", "Hello"]);

  const summarised = openai.responses.stream({ model, input: "cut", reasoning: { summary: "auto" } });
  const summaryEvents = (await collect(summarised)).filter(({ summary_index }) => summary_index === 0);
  expect(summaryEvents.map(({ type }) => type.replace("response.reasoning_summary_", ""))).toEqual([
    "part.added",
    "text.delta",
    "text.done",
    "part.done",
  ]);
  expect((await summarised.finalResponse()).output[0]).toMatchObject({ summary: [{ text: "Hm." }], content: [] });

  const [error, failed] = (await eventsOf("fail late")).slice(-2);
  expect([error.message, failed.type]).toEqual(["It broke.", "response.failed"]);
  expect((await api.call(`/v1/responses/${failed.response.id}`)).status).toBe(404);
  await expect(openai.responses.stream({ model, input: "fail late" }).finalResponse()).rejects.toThrow("It broke.");
  await expect(openai.responses.create({ model, input: "fail early", stream: true })).rejects.toMatchObject({
    status: 400,
  });
});

test("settings reach the model, a local model's logprobs come back, and what cannot be done is refused", async () => {
  const { openai, requests } = await serveScripted(({ toolChoice, generation }) => {
    if (toolChoice) return { toolCalls: [callOf("Oslo")] };
    return generation.max_tokens === 2 ? { text: '{"n', finishReason: "length" } : '{"n":1}';
  });
  const schema = { type: "object", required: ["n"] };
  const text = { format: { type: "json_schema", name: "count", schema } };
  const parsed = await openai.responses.parse({ model, input: "Hi", text, max_output_tokens: 9, temperature: 0 });
  expect(parsed.output_parsed).toEqual({ n: 1 });
  expect(requests[0]).toMatchObject({ schema, generation: { max_tokens: 9, temperature: 0 } });
  const cut = await openai.responses.parse({ model, input: "Hi", text, max_output_tokens: 2 });
  expect(cut).toMatchObject({ status: "incomplete", output_text: '{"n', output_parsed: null });

  const tools = [{ ...WEATHER, name: "other" }, WEATHER];
  const named = { type: "function", name: "weather" };
  await openai.responses.create({ model, input: "Hi", tools, tool_choice: named, parallel_tool_calls: false });
  expect(requests.at(-1)).toMatchObject({ toolChoice: { name: "weather" }, parallelToolCalls: false });
  const allowed = { type: "allowed_tools", mode: "required", tools: [named] };
  await openai.responses.create({ model, input: "Hi", tools, tool_choice: allowed });
  expect(requests.at(-1)).toMatchObject({ toolChoice: "required", tools: [{ function: { name: "weather" } }] });

  const include = ["message.output_text.logprobs"];
  const local = { model: "builtin/tiny", input: "Hi", seed: 1, max_output_tokens: 8, include, top_logprobs: 2 };
  const [whole] = (await openai.responses.create(local)).output[0].content;
  expect(whole.logprobs.map(({ top_logprobs }) => top_logprobs.length)).toEqual(Array(8).fill(2));
  expect((await openai.responses.stream(local).finalResponse()).output[0].content[0]).toMatchObject(whole);

  const call = { type: "function_call", call_id: "c", name: "weather", arguments: "{}" };
  for (const [fields, param, message] of [
    [{ tools: [{ type: "web_search" }] }, "tools[0].type", "only function tools"],
    [{ tool_choice: { type: "file_search" } }, "tool_choice.type", "function"],
    [{ background: true }, "background", "not supported"],
    [{ conversation: "conv_1" }, "conversation", "previous_response_id"],
    [{ prompt: { id: "p" } }, "prompt", "instructions"],
    [{ input: [{ role: "user", content: [{ type: "input_image" }] }] }, "input[0].content[0].type", "only text"],
    [{ input: [{ id: "msg_1" }] }, "input[0].type", "whole item"],
    [{ input: [call] }, "input", "has no function_call_output"],
    [{ input: [{ type: "function_call_output", call_id: "c", output: "" }] }, "input", "no open function_call"],
    [{ input: [{ type: "reasoning", summary: [] }] }, "input", "no message"],
    [{ metadata: { n: 1 } }, "metadata.n", "string"],
  ]) {
    await expect(openai.responses.create({ model, input: "Hi", ...fields })).rejects.toMatchObject({
      ...{ status: 400, type: "invalid_request_error", param },
      message: expect.stringContaining(message),
    });
  }
  await expect(openai.responses.cancel("resp_1")).rejects.toMatchObject({ status: 404, code: "not_found" });
});
