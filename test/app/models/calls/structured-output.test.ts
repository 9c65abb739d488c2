import { expect, it } from "vitest";
import { ask, callPipeline, reply } from "../../../support/calls.ts";

const schema = { type: "object", properties: { grade: { enum: ["A", "B"] } }, required: ["grade"] };

it("sends a bad reply back with its fault, charges for both, and streams only the good one", async () => {
  const { scripted } = await callPipeline();
  const texts = ['{"grade": "C"}', 'Sorry:\n```json\n{"grade": "B"}\n```'];
  const model = scripted(({ index }) => reply({ text: texts[index], cost: 0.25 }));
  const deltas: string[] = [];
  expect(await model.chat(ask({ schema }), { onDelta: ({ text }) => deltas.push(text) })).toMatchObject({
    json: { grade: "B" },
    cost: 0.5,
    usage: { inputTokens: 20, outputTokens: 40 },
  });
  expect(deltas).toEqual(['{"grade": "B"}']);
  expect(model.calls[1]?.request.messages.at(-1)?.content).toContain(
    '/grade must be equal to one of the allowed values: ["A","B"]',
  );
});

it.each([
  ["prose", schema, "B"],
  ["a missing key", { ...schema, $async: true }, "{}"],
  ["a bad format", { type: "string", format: "date" }, '"soon"'],
  ["a 2020-12 tuple", { prefixItems: [{ type: "number" }] }, '["1"]'],
  ["a draft-07 tuple", { $schema: "http://json-schema.org/draft-07/schema#", items: [{ type: "number" }] }, '["1"]'],
])("gives up on %s after the last repair", async (_, schema, text) => {
  const model = (await callPipeline({ repairs: 1 })).scripted(() => reply({ text }));
  await expect(model.chat(ask({ schema }))).rejects.toMatchObject({ code: "invalid_data" });
  expect(model.calls).toHaveLength(2);
});

it("spends no repair on a bad schema, a cut-off reply or a refusal", async () => {
  const { scripted, usage } = await callPipeline();
  await expect(scripted().chat(ask({ schema: { type: "text" } }))).rejects.toMatchObject({ code: "invalid_request" });
  const cutOff = scripted(() => reply({ text: '{"gr', finishReason: "length" }));
  await expect(cutOff.chat(ask({ schema }))).rejects.toThrow("Raise max_tokens");
  expect(await scripted(() => reply({ finishReason: "refusal" })).chat(ask({ schema }))).not.toHaveProperty("json");
  expect(await usage()).toMatchObject([{ calls: 2 }]);
});
