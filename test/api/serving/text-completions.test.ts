import OpenAI from "openai";
import { expect, test } from "vitest";
import { TOKENS } from "../../../src/app/tokens.ts";
import { serve } from "../../support/service.ts";

const model = "builtin/tiny";
const clientOf = ({ url }) => new OpenAI({ baseURL: `${url}/v1`, apiKey: "any", maxRetries: 0 }).completions;
const bytes = (text) => [...Buffer.from(text)];
const near = (logprobs) => logprobs.map((logprob) => (logprob === null ? null : expect.closeTo(logprob, 3)));

/** Joins a stream's chunks into whole choices. */
async function joined(stream) {
  const [choices, usages] = [[], []];
  for await (const chunk of await stream) {
    if (chunk.usage) usages.push(chunk.usage);
    for (const { index, text, logprobs, finish_reason } of chunk.choices) {
      const before = choices[index];
      const lists = Object.entries(logprobs).map(([key, list]) => [key, [...(before?.logprobs[key] ?? []), ...list]]);
      choices[index] = { index, text: (before?.text ?? "") + text, logprobs: Object.fromEntries(lists), finish_reason };
    }
  }
  return { choices, usage: usages[0] };
}

test("the engine continues and scores prompts of every form, whole and streamed", async () => {
  const api = await serve();
  const completions = clientOf(api);
  const request = { model, prompt: ["a😀b", bytes("ab")], n: 2, seed: 1, max_tokens: 12, echo: true, logprobs: 2 };
  const whole = await completions.create(request);
  expect(whole.usage).toEqual({ prompt_tokens: 8, completion_tokens: 48, total_tokens: 56, cost: 0 });
  expect(whole.choices.map(({ text }) => text.slice(0, 2))).toEqual(["a\ud83d", "a\ud83d", "ab", "ab"]);
  expect(whole.choices[0].text).not.toBe(whole.choices[1].text);
  const { tokens, text_offset, token_logprobs, top_logprobs } = whole.choices[0].logprobs;
  expect(tokens.slice(0, 6)).toEqual(["a", "bytes:\\xf0", "bytes:\\x9f", "bytes:\\x98", "bytes:\\x80", "b"]);
  expect(text_offset.slice(0, 7)).toEqual([0, 1, 1, 1, 1, 2, 3]);
  expect([token_logprobs[0], top_logprobs[0], top_logprobs[5].b]).toEqual([null, null, token_logprobs[5]]);
  expect((await api.get("/v1/usage")).data).toMatchObject([{ model, calls: 2, output_tokens: 48 }]);

  const streamed = await joined(
    completions.create({ ...request, stream: true, stream_options: { include_usage: true } }),
  );
  const choices = whole.choices.map(({ logprobs: { top_logprobs: _, ...lists }, ...choice }) => ({
    ...choice,
    logprobs: { ...lists, token_logprobs: near(lists.token_logprobs) },
  }));
  expect(streamed).toMatchObject({ choices, usage: whole.usage });

  // Greedy tokens are scored by decoding, and then as a prompt, both with and without their alternatives.
  const [greedy] = (await completions.create({ model, prompt: "ab", temperature: 0, logprobs: 3 })).choices;
  const ids = greedy.logprobs.tokens.map((token) =>
    token.length > 1 ? Number(`0${token.slice(-3)}`) : bytes(token)[0],
  );
  expect([ids.length, greedy.finish_reason, greedy.logprobs.text_offset[0]]).toEqual([16, "length", 2]);
  for (const logprobs of [0, 3]) {
    const prompt = [[...bytes("ab"), ...ids], bytes("abc")];
    const [{ logprobs: scored }] = (await completions.create({ model, prompt, max_tokens: 0, echo: true, logprobs }))
      .choices;
    expect(scored.token_logprobs.slice(2)).toEqual(near(greedy.logprobs.token_logprobs));
    const listed = greedy.logprobs.top_logprobs.map((top, i) =>
      logprobs ? Object.keys(top) : [greedy.logprobs.tokens[i]],
    );
    expect(scored.top_logprobs.slice(2).map(Object.keys)).toEqual(listed);
  }
}, 60_000);

test.each([true, false])("a text ends at a stop string or an end token (the sampler streams: %s)", async (streams) => {
  const written = [...bytes("1 2\n\nQ: 3"), 258];
  const prompts = [];
  async function sample({ prompt }, signal, onToken) {
    prompts.push(prompt);
    for (const token of streams ? written : []) {
      onToken(token, 0, { logprob: -1 });
      signal.throwIfAborted();
    }
    return [{ tokens: written, logprobs: written.map(() => -1), stopReason: "stop" }];
  }
  const backend = { describe: async () => ({}), openSampler: async () => ({ sample, close: async () => {} }) };
  const rebind = (container) => container.rebind(TOKENS.backends).toConstantValue(new Map([["local", backend]]));
  const completions = clientOf(await serve({ rebind }));

  const request = { model, prompt: "<|im_end|>", logprobs: 0, stop: ["Q:", "\nQ:", "2!"] };
  const cut = { text: "1 2\n", finish_reason: "stop", logprobs: { tokens: [..."1 2\n"] } };
  expect(await completions.create(request)).toMatchObject({ choices: [cut], usage: { completion_tokens: 7 } });
  expect((await joined(completions.create({ ...request, stream: true }))).choices).toMatchObject([cut]);
  // lm-eval drops the last of the listed tokens, so an end token has to be among them.
  const [ended] = (await completions.create({ model, prompt: null, logprobs: 0 })).choices;
  expect([ended.text, ended.logprobs.tokens.at(-1), ended.finish_reason]).toEqual([
    "1 2\n\nQ: 3",
    "<|im_end|>",
    "stop",
  ]);
  expect(prompts).toEqual([[258], [258], [258]]);
});

test("a request that cannot be met is refused with the reason", async () => {
  const completions = clientOf(await serve({ overrides: ["providers.far.type=codex_cli"] }));
  for (const [more, message] of [
    [{ prompt: undefined }, "prompt"],
    [{ prompt: [] }, "a list of token ids"],
    [{ prompt: [1, "a"] }, "a list of token ids"],
    [{ prompt: [[1], [999]], stream: true }, "prompt[1] holds the token 999"],
    [{ prompt: "x".repeat(4097) }, "context holds 4096"],
    [{ prompt: Array(9).fill("x"), n: 128 }, "1,024 choices"],
    [{ n: 128, max_tokens: 4000, logprobs: 1 }, "500,000 tokens"],
    [{ best_of: 2 }, "best_of"],
    [{ suffix: "end" }, "suffix"],
    [{ model: "far:big" }, "only for chat"],
  ] as const) {
    const refusal = { status: 400, message: expect.stringContaining(message) };
    await expect(completions.create({ model, prompt: "a", ...more })).rejects.toMatchObject(refusal);
  }
});
