import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, test } from "vitest";
import { chatModelContract, HELLO, KEY } from "../../contract/chat-model.ts";
import { listen, onServer, openModel } from "./stand-ins.ts";

const HI = { text: ["Hi"] };
const STREAM = { onDelta() {} };
const CITY = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const STRICT = { ...CITY, additionalProperties: false };
const call = (id, city) => ({ type: "function", id, function: { name: "weather", arguments: `{"city":"${city}"}` } });
const CALLS = [call("a", "Oslo"), call("b", "Lima")];
const FULL = {
  messages: [
    { role: "system", content: "Be brief." },
    { role: "user", content: "Weather?" },
    { role: "assistant", content: [{ type: "thinking", thinking: "Ask." }], tool_calls: CALLS },
    { role: "tool", tool_call_id: "a", content: "cold" },
    { role: "tool", tool_call_id: "b", content: "mild" },
  ],
  tools: [{ type: "function", function: { name: "weather", description: "Now", parameters: CITY } }],
  generation: { max_tokens: 9, temperature: 0, top_p: 0.5, top_k: 4, stop: ["END"] },
  seed: 2 ** 31 + 5,
  schema: STRICT,
};

async function sent(type, request, settings?, options?) {
  const { model, calls } = await onServer(type, HI, settings);
  await model.chat(request, options);
  return calls()[0];
}

async function replyTo(type, script) {
  const { model } = await onServer(type, script);
  return model.chat(HELLO, script.events && STREAM).catch((error) => error);
}

describe.each(["openai", "anthropic", "gemini"])("%s", (type) => {
  chatModelContract((script) => onServer(type, script), { keyVariable: "MY_KEY" });

  test("sends no sampling setting unasked", async () => {
    expect(JSON.stringify((await sent(type, HELLO)).body)).not.toMatch(/temperature|top|seed|stop|tools/i);
  });

  test("a delta arrives before the reply ends", async () => {
    const { model } = await onServer(type, { ...HI, hang: true });
    const cancel = new AbortController();
    const reply = model.chat(HELLO, { signal: cancel.signal, onDelta: (delta) => cancel.abort(delta) });
    await expect(reply).rejects.toEqual({ type: "text", text: "Hi" });
  });

  test("the maker's key goes to no other host unasked", async () => {
    const env = { OPENAI_API_KEY: KEY, ANTHROPIC_API_KEY: KEY, GEMINI_API_KEY: KEY };
    const { model, calls } = await onServer(type, { status: 401 }, { api_key_env: undefined }, { env });
    await expect(model.chat(HELLO)).rejects.toThrow("Name its variable in api_key_env");
    expect(JSON.stringify(calls())).not.toContain(KEY);
  });
});

describe("a choice of tools and penalties", () => {
  const named = { name: "weather" };
  const gemini = (mode, allowedFunctionNames?) => ({ functionCallingConfig: { mode, allowedFunctionNames } });

  test.each([
    ["auto", undefined, undefined, undefined],
    ["none", "none", { type: "none" }, gemini("NONE")],
    ["required", "required", { type: "any" }, gemini("ANY")],
    [named, { type: "function", function: named }, { type: "tool", ...named }, gemini("ANY", ["weather"])],
  ])("%j is written in each protocol's words", async (toolChoice, ...expected) => {
    const request = { ...HELLO, tools: FULL.tools, toolChoice };
    const bodies = await Promise.all(["openai", "anthropic", "gemini"].map((type) => sent(type, request)));
    expect(bodies.map(({ body }) => body.tool_choice ?? body.toolConfig)).toEqual(expected);
  });

  test("a single call and penalties are asked for where the protocol can", async () => {
    const single = { ...HELLO, tools: FULL.tools, parallelToolCalls: false };
    const generation = { frequency_penalty: 0.5, presence_penalty: -1 };
    const penalized = { ...single, generation };
    expect((await sent("openai", penalized)).body).toMatchObject({ parallel_tool_calls: false, ...generation });
    expect((await sent("gemini", penalized)).body.generationConfig).toEqual({
      frequencyPenalty: 0.5,
      presencePenalty: -1,
    });
    expect((await sent("anthropic", single)).body.tool_choice).toEqual({
      type: "auto",
      disable_parallel_tool_use: true,
    });
    await expect(sent("anthropic", penalized)).rejects.toMatchObject({ code: "invalid_request" });
  });
});

describe("openai", () => {
  test("writes a request in full", async () => {
    const { url, headers, body } = await sent("openai", FULL, {}, STREAM);
    expect([url, headers.authorization]).toEqual(["/chat/completions", `Bearer ${KEY}`]);
    expect(body).toEqual({
      model: "m-1",
      messages: FULL.messages.with(2, { role: "assistant", content: null, tool_calls: CALLS }),
      tools: FULL.tools,
      ...FULL.generation,
      seed: FULL.seed,
      response_format: { type: "json_schema", json_schema: { name: "reply", schema: STRICT, strict: true } },
      stream: true,
      stream_options: { include_usage: true },
    });
  });

  test("an open schema is not called strict, and the limit's key can be chosen", async () => {
    const { body } = await sent("openai", { ...FULL, schema: CITY }, { max_tokens_key: "max_completion_tokens" });
    expect(body).toMatchObject({ max_completion_tokens: 9, response_format: { json_schema: { strict: false } } });
    expect(body).not.toHaveProperty("max_tokens");
  });

  test("asks for logprobs, and reads them whole or streamed", async () => {
    const entries = ["H", "i"].map((token) => ({
      token,
      logprob: -1,
      bytes: null,
      top_logprobs: [{ token: "x", logprob: null }],
    }));
    const logprobs = ["H", "i"].map((token) => ({ token, logprob: -1, top: [{ token: "x", logprob: -9999 }] }));
    const request = { ...HELLO, logprobs: { top: 1 } };
    const whole = { choices: [{ message: { content: "Hi" }, logprobs: { content: entries } }] };
    const { model, calls } = await onServer("openai", { whole });
    expect((await model.chat(request)).logprobs).toEqual(logprobs);
    expect(calls()[0].body).toMatchObject({ logprobs: true, top_logprobs: 1 });

    const pieces = entries.map((entry) => ({
      choices: [{ delta: { content: entry.token }, logprobs: { content: [entry] } }],
    }));
    const streaming = await onServer("openai", {
      events: [...pieces, { choices: [{ delta: {}, finish_reason: "stop" }] }],
    });
    const streamed = [];
    const reply = await streaming.model.chat(request, { onDelta: (delta) => streamed.push(delta.logprobs) });
    expect([reply.logprobs, streamed]).toEqual([logprobs, logprobs.map((entry) => [entry])]);
  });

  test("reads tool calls, whole or in interleaved pieces", async () => {
    const pieces = [
      { index: 0, id: "a", function: { name: "weather", arguments: "" } },
      { index: 1, id: "b", function: { name: "weather", arguments: '{"city":' } },
      { index: 0, function: { arguments: '{"city":"Oslo"}' } },
      { index: 1, function: { arguments: '"Lima"}' } },
    ].map((piece) => ({ choices: [{ delta: { tool_calls: [piece] } }] }));
    const events = [...pieces, { choices: [{ delta: {}, finish_reason: "tool_calls" }] }];
    const whole = { choices: [{ message: { content: null, tool_calls: CALLS }, finish_reason: "stop" }] };
    for (const script of [{ events }, { whole }]) {
      expect(await replyTo("openai", script)).toMatchObject({ toolCalls: CALLS, finishReason: "tool_calls" });
    }
  });

  test.each([
    [{ content: "<think>\nHm\n</think>\n\nHi" }, { reasoning: "Hm", text: "Hi" }],
    [
      { content: "<think>Hm</think>Hi", reasoning: "Hm", reasoning_content: "Hm" },
      { reasoning: "Hm", text: "Hi" },
    ],
    [
      { content: null, refusal: "I won't." },
      { text: "I won't.", finishReason: "refusal" },
    ],
  ])("reads %j, and OpenRouter's cost", async (message, expected) => {
    const whole = { choices: [{ message, finish_reason: "stop" }], usage: { cost: 0.002 } };
    expect(await replyTo("openai", { whole })).toMatchObject({ ...expected, cost: 0.002 });
  });
});

describe("anthropic", () => {
  const blocks = CALLS.map(({ id, function: { name, arguments: json } }) => ({
    type: "tool_use",
    id,
    name,
    input: JSON.parse(json),
  }));

  test("writes a request in full", async () => {
    const { url, headers, body } = await sent("anthropic", FULL);
    expect([url, headers["x-api-key"], headers["anthropic-version"]]).toEqual(["/v1/messages", KEY, "2023-06-01"]);
    const result = (tool_use_id, content) => ({ type: "tool_result", tool_use_id, content });
    const { stop, ...generation } = FULL.generation;
    expect(body).toEqual({
      model: "m-1",
      system: "Be brief.",
      messages: [
        { role: "user", content: [{ type: "text", text: "Weather?" }] },
        { role: "assistant", content: blocks },
        { role: "user", content: [result("a", "cold"), result("b", "mild")] },
      ],
      tools: [{ name: "weather", description: "Now", input_schema: CITY }],
      ...generation,
      stop_sequences: stop,
      output_config: { format: { type: "json_schema", schema: STRICT } },
      stream: false,
    });
  });

  test("asks in words for a schema that the API would refuse", async () => {
    const schema = { ...STRICT, properties: { city: { type: "string", minLength: 2 } } };
    const { body } = await sent("anthropic", { ...HELLO, schema });
    expect(body.system).toContain(JSON.stringify(schema));
    expect(body).not.toHaveProperty("output_config");
  });

  test("reads tool calls, whole or in pieces", async () => {
    const events = blocks.flatMap((block, index) => [
      { type: "content_block_start", index, content_block: { ...block, input: {} } },
      ...['{"city":', `"${block.input.city}"}`].map((partial_json) => ({ index, delta: { partial_json } })),
    ]);
    events.push({ type: "message_delta", delta: { stop_reason: "tool_use" } });
    for (const script of [{ events }, { whole: { content: blocks, stop_reason: "tool_use" } }]) {
      expect(await replyTo("anthropic", script)).toMatchObject({ toolCalls: CALLS, finishReason: "tool_calls" });
    }
  });
});

describe("gemini", () => {
  const parts = ["Oslo", "Lima"].map((city) => ({ functionCall: { name: "weather", args: { city } } }));

  test("writes a request in full, with extra_body merged in", async () => {
    const thinkingConfig = { includeThoughts: true };
    const { url, headers, body } = await sent("gemini", FULL, { extra_body: { generationConfig: { thinkingConfig } } });
    expect([url, headers["x-goog-api-key"]]).toEqual(["/v1beta/models/m-1:generateContent", KEY]);
    const result = (output) => ({ functionResponse: { name: "weather", response: { output } } });
    expect(body).toEqual({
      systemInstruction: { parts: [{ text: "Be brief." }] },
      contents: [
        { role: "user", parts: [{ text: "Weather?" }] },
        { role: "model", parts: parts.map((part) => ({ ...part, thoughtSignature: expect.any(String) })) },
        { role: "user", parts: [result("cold"), result("mild")] },
      ],
      tools: [{ functionDeclarations: [{ name: "weather", description: "Now", parametersJsonSchema: CITY }] }],
      generationConfig: {
        ...{ maxOutputTokens: 9, temperature: 0, topP: 0.5, topK: 4, stopSequences: ["END"], seed: 5 },
        ...{ responseMimeType: "application/json", responseJsonSchema: STRICT, thinkingConfig },
      },
    });
  });

  test("gives tool calls ids of their own", async () => {
    const reply = await replyTo("gemini", { whole: { candidates: [{ content: { parts }, finishReason: "STOP" }] } });
    expect(reply).toMatchObject({ toolCalls: CALLS.map(({ id: _, ...rest }) => rest), finishReason: "tool_calls" });
    expect(new Set(reply.toolCalls.map(({ id }) => id)).size).toBe(2);
  });

  test("a blocked prompt is a refusal", async () => {
    const whole = { promptFeedback: { blockReason: "SAFETY" } };
    expect(await replyTo("gemini", { whole })).toMatchObject({ text: "", finishReason: "refusal" });
  });
});

describe("failures", () => {
  const failing = (status, error) => ({ status, body: JSON.stringify({ error }) });
  const saying = (text) => ({ message: expect.stringContaining(text) });

  test.each([
    [
      { status: 429, headers: { "retry-after": "2" } },
      { retryable: true, retryAfterMs: 2000 },
    ],
    [{ status: 429, headers: { "retry-after": "2", "retry-after-ms": "15" } }, { retryAfterMs: 15 }],
    [{ status: 503, headers: { "retry-after": "Wed, 21 Oct 2015 07:28:00 GMT" } }, { retryAfterMs: 0 }],
    [
      { status: 500, headers: { "x-should-retry": "false" } },
      { retryable: false, retryAfterMs: undefined },
    ],
    [{ status: 402 }, { retryable: false }],
    [{ status: 402, headers: { "retry-after": "1" } }, { retryable: true }],
    [
      { status: 307, headers: { location: "/moved" } },
      { retryable: false, ...saying("redirects") },
    ],
    [
      { status: 502, body: "Bad Gateway" },
      { retryable: true, ...saying("Bad Gateway") },
    ],
    [failing(429, { code: "insufficient_quota" }), { retryable: false }],
    [failing(429, { details: [{ retryDelay: "1.5s" }] }), { retryAfterMs: 1500 }],
    [failing(400, { details: [{ reason: "API_KEY_INVALID" }] }), { status: 401, ...saying("MY_KEY") }],
    [failing(403, { metadata: { flagged_input: "..." } }), { code: "invalid_request" }],
    [{ whole: { error: "out of memory" } }, { retryable: true, ...saying("out of memory") }],
    [{ whole: { choices: [{ error: { code: 502, message: "Down" } }] } }, { status: 502 }],
    [{ whole: { choices: "none" } }, { retryable: false, ...saying("at choices") }],
    [
      { body: "<html>", headers: { "content-type": "text/html" } },
      { retryable: false, ...saying("base_url") },
    ],
  ])("%j", async (script, expected) => {
    expect(await replyTo("openai", script)).toMatchObject(expected);
  });

  test("a key is hidden before a long message is cut", async () => {
    const error = await replyTo("openai", { status: 500, message: KEY.repeat(300) });
    expect(error.message).not.toContain("sk-");
    expect(error.message.length).toBeLessThan(1100);
  });

  test.each([undefined, "two\nlines"])("a key of %j fails before any call", async (MY_KEY) => {
    const { model, calls } = await onServer("openai", HI, {}, { env: { MY_KEY } });
    await expect(model.chat(HELLO)).rejects.toMatchObject({ code: "invalid_config", ...saying("MY_KEY") });
    expect(calls()).toEqual([]);
  });

  test("a server that is down is named", async () => {
    const { model, server, url } = await onServer("openai", HI);
    await once(server.close(), "close");
    await expect(model.chat(HELLO)).rejects.toMatchObject({
      retryable: true,
      unserved: "unreachable",
      ...saying(`${url} is not answering`),
    });
  });
});

test("a proxy is used for other hosts, and not for loopback", async () => {
  const tunnels = [];
  const proxy = createServer().on("connect", (request, socket) => {
    tunnels.push(request.url);
    socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  });
  const url = await listen(proxy);
  const env = { MY_KEY: KEY, HTTP_PROXY: url, HTTPS_PROXY: url };
  await (await onServer("openai", HI, {}, { env })).model.chat(HELLO);
  const remote = openModel({ type: "openai", base_url: "https://models.invalid/v1" }, { env });
  await expect(remote.chat(HELLO)).rejects.toThrow("403");
  expect(tunnels).toEqual(["models.invalid:443"]);
});

test.each([
  ["an error status", { status: 500, message: "No good" }, "turned_away"],
  ["an error inside a 200", { text: ["Half"], errorAfter: { status: 500, message: "No good" } }, undefined],
])("%s says whether the call may have been billed", async (_, script, unserved) => {
  const { model } = await onServer("openai", script);
  await expect(model.chat(HELLO)).rejects.toMatchObject({ status: 500, unserved });
});
