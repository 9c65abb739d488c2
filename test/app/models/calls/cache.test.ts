import { expect, it } from "vitest";
import { ask, callPipeline, failure, reply } from "../../../support/calls.ts";

const row = ask({ cacheScope: "1/0", generation: { max_tokens: 9, temperature: 1 } });

it("answers again after a restart, for nothing and even with no budget", async () => {
  const price = { input: 1, output: 1 };
  const first = await callPipeline();
  await first.scripted(() => reply({ reasoning: "hm" }), { price }).chat(row);

  const { scripted, usage } = await callPipeline({}, first.db);
  const model = scripted(undefined, { price, runId: "v002", maxCost: 0 });
  const deltas: string[] = [];
  const same = { ...row, seed: undefined, generation: { temperature: 1, max_tokens: 9 } };
  const hit = await model.chat(same, { onDelta: ({ type, text }) => deltas.push(`${type} ${text}`) });
  expect(hit).toMatchObject({ text: "Hi", cost: 0, cached: true });
  expect(deltas).toEqual(["reasoning hm", "text Hi"]);
  expect(model.calls).toEqual([]);
  expect((await usage())[0]).toMatchObject({ run_id: "v002", calls: 0, cached_calls: 1, input_tokens: 0, cost: 0 });
});

it("keeps a reply's logprobs, and streams them with its text", async () => {
  const logprobs = [{ token: "Hi", logprob: -0.5, top: [{ token: "Yo", logprob: -1 }] }];
  const { scripted } = await callPipeline();
  await scripted(() => reply({ logprobs })).chat(row);
  const deltas = [];
  expect(await scripted().chat(row, { onDelta: (delta) => deltas.push(delta) })).toMatchObject({
    cached: true,
    logprobs,
  });
  expect(deltas).toEqual([{ type: "text", text: "Hi", logprobs }]);
});

it.each([
  ["row or repeat", { cacheScope: "1/1" }, {}],
  ["seed", { seed: 1 }, {}],
  ["temperature", { generation: { max_tokens: 9, temperature: 0.5 } }, {}],
  ["prompt", { messages: [{ role: "user" as const, content: "hello" }] }, {}],
  ["tool list", { tools: [{ type: "function" as const, function: { name: "f" } }] }, {}],
  ["schema", { schema: { type: "number" } }, {}],
  ["constraint", { constraint: { type: "labels" as const, labels: ["2"] } }, {}],
  ["count of logprobs", { logprobs: { top: 1 } }, {}],
  ["model under the same name", {}, { identity: "small" }],
  ["run that has the cache off", {}, { cache: false }],
])("asks anew for another %s", async (_, change, target) => {
  const { scripted } = await callPipeline();
  await scripted().chat(row);
  expect((await scripted(() => reply({ text: "2" }), target).chat({ ...row, ...change })).text).toBe("2");
});

it("keeps neither errors nor calls without a scope", async () => {
  const { scripted, db } = await callPipeline();
  await expect(scripted(() => Promise.reject(failure(401))).chat(row)).rejects.toThrow("401");
  await expect(scripted().chat({ ...row, schema: { type: "number" } })).rejects.toThrow("JSON schema");
  await scripted().chat(ask());
  expect(await db.selectFrom("cached_replies").selectAll().execute()).toEqual([]);
});
