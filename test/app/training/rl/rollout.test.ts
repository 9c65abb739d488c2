import { expect, test } from "vitest";
import { rollOut } from "../../../../src/app/training/rl/rollout.ts";
import { createRenderer } from "../../../../src/domain/models/renderers/renderers.ts";
import { answerOf } from "../../../../src/domain/training/rl/episode.ts";
import { policyData } from "../../../../src/domain/training/rl/policy-datum.ts";
import { inPlace } from "../../../support/offloader.ts";
import { CHATML, toyModel } from "../../../support/toy-model.ts";

const model = toyModel(CHATML, { eosIds: [260] });
const renderer = createRenderer("chat_template", model);
const PROBLEM = {
  prompt: [{ role: "user", content: "Count." }],
  tools: [],
  target: null,
  row: { id: 0, line: 1, values: {} },
};

/** The nth rollout of a request replies with the digit n. */
async function sampleGroup(react, { max_length = undefined, stream = [0] } = {}) {
  const requests = [];
  const sampler = {
    async sample(request) {
      requests.push(request);
      return Array.from({ length: request.count }, (_, n) => {
        return { tokens: model.tokenizer.encode(`${n}<|im_end|>`), logprobs: [-1, -2], stopReason: "stop" };
      });
    },
  };
  const environment = ({ prompt }) => {
    let turn = 0;
    return { messages: prompt, tools: [], react: ({ message }) => react(message.content, ++turn) };
  };
  const spec = { generation: { max_tokens: 8, temperature: 1 }, max_length };
  const { signal } = new AbortController();
  const [group] = await rollOut([PROBLEM], {
    spec,
    format: inPlace({ renderer, profile: model }),
    environment,
    sampler,
    groupSize: 3,
    stream,
    signal,
  });
  return { group, requests };
}

const thrice = (_, turn) => ({ messages: turn < 3 ? [{ role: "user", content: "More." }] : [], reward: 0.5 });

test("an episode of three turns becomes one datum that trains only the replies", async () => {
  const { group, requests } = await sampleGroup(thrice);
  expect(requests.map(({ count }) => count)).toEqual([3, 1, 1, 1, 1, 1, 1]);
  expect(group[2]).toMatchObject({ reward: 1.5, truncated: false, messages: { length: 6 } });
  const data = policyData(group[2].turns, 1);
  const trained = data.map(({ targets, weights }) => model.tokenizer.decode(targets.filter((_, at) => weights[at])));
  expect(trained).toEqual(["2<|im_end|>0<|im_end|>0<|im_end|>"]);
});

test("every request has its own seed, which the stream decides", async () => {
  const seeds = async (stream) => (await sampleGroup(thrice, { stream })).requests.map(({ seed }) => seed);
  expect(await seeds([1, 2])).toEqual(await seeds([1, 2]));
  expect(new Set([...(await seeds([1, 2])), ...(await seeds([1, 3]))]).size).toBe(14);
});

test("an environment that throws ends only its own episode", async () => {
  const { group } = await sampleGroup((text, turn) =>
    text === "1" ? Promise.reject(new Error("Boom.")) : thrice(text, turn),
  );
  expect(group.map(({ turns, error }) => [turns.length, error])).toEqual([
    [3, undefined],
    [1, "Boom."],
    [3, undefined],
  ]);
});

test("a chat that outgrows max_length ends on its last reply", async () => {
  const { group, requests } = await sampleGroup(thrice, {
    max_length: renderer.generationPrompt(PROBLEM.prompt).length + 4,
  });
  expect(requests).toMatchObject([{ maxTokens: 4 }]);
  expect(group[0]).toMatchObject({ truncated: true, messages: [{ role: "user" }, { role: "assistant" }] });
});

test.each([
  ["Perhaps 7", "length", ""],
  ["Perhaps 7</think>8", "length", "8"],
  ["Perhaps 7</think>8<|im_end|>", "stop", "8"],
])("after a prompt that opens the reasoning, the answer in %j (%s) is %j", async (text, stopReason, answer) => {
  const thinker = toyModel(CHATML.replace("assistant\n{% endif", "assistant\n<think>\n{% endif"), { eosIds: [260] });
  const tokens = thinker.tokenizer.encode(text);
  const [[episode]] = await rollOut([PROBLEM], {
    spec: { generation: { max_tokens: 99, temperature: 1 } },
    format: inPlace({ renderer: createRenderer("chat_template", thinker), profile: thinker }),
    environment: ({ prompt }) => ({ messages: prompt, tools: [], react: () => ({}) }),
    sampler: { sample: async () => [{ tokens, logprobs: tokens.map(() => -1), stopReason }] },
    groupSize: 1,
    stream: [0],
    signal: new AbortController().signal,
  });
  expect(answerOf(episode).output).toBe(answer);
});
