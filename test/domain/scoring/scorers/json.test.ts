import { describe, expect, it } from "vitest";
import { meanScore } from "../../../../src/domain/evaluation/score-summaries.ts";
import { createScorer } from "../../../../src/domain/scoring/scorers/scorers.ts";
import { answerOf } from "../../../../src/domain/training/rl/episode.ts";
import { score } from "../../../support/score.ts";

describe("json", () => {
  it.each([
    ['{ "b": 1.0,\n"a": "x" }', '{"a":"x","b":1}', 1],
    ['Sure:\n```json\n{"a": 1}\n```', '{"a":1}', 1],
    ['{"a":1,"b":2}', '{"a":1,"b":3,"c":4}', 2 / 5],
    ['{"a":"1"}', '{"a":1}', 0],
    ['{"a":"X"}', '{"a":"x"}', 0],
    ['{"a":false,"b":0}', "{}", 0],
    ['{"a":null,"b":"","c":[],"d":{"e":null}}', "{}", 1],
    ["{}", "{}", 1],
    ['{"a":{"b":1,"c":2}}', '{"a":{"b":1,"c":3}}', 1 / 2],
    ['{"a.b":1}', '{"a":{"b":1}}', 0],
    ['{"a":[1]}', '{"a":1}', 0],
    ['{"__proto__":1}', '{"__proto__":1,"constructor":2}', 2 / 3],
    ['["b","a"]', '["a","b"]', 1],
    ['["a","a"]', '["a"]', 2 / 3],
    ['[{"n":"tea","q":2},{"n":"jam","q":1}]', '[{"n":"tea","q":1},{"n":"jam","q":2}]', 1 / 2],
    ['[{"n":"jam","q":9},{"n":"tea","q":8}]', '[{"n":"tea","q":1},{"n":"jam","q":2}]', 1 / 2],
    ['{"id":12345678901234567891}', '{"id":12345678901234567890}', 0],
    ['{"id":12345678901234567890}', '{"id":"12345678901234567890"}', 1],
    ["7", "7.0", 1],
  ])("scores %s against %s", async (reply, target, value) => {
    expect((await score("json", reply, target)).value).toBeCloseTo(value, 12);
  });

  it("takes its options, and the best of several targets", async () => {
    expect((await score({ type: "json", ordered_lists: true }, "[1,2,3]", "[2,1,3]")).value).toBeCloseTo(1 / 3);
    expect((await score({ type: "json", case_sensitive: false }, '["X"]', '["x"]')).value).toBe(1);
    expect((await score("json", '{"a":2}', ['{"a":1}', "two", '{"a":2}'])).value).toBe(1);
  });

  it("blames the reply or the target, whichever is not JSON", async () => {
    expect(await score("json", '{"a": 1', '{"a":1}')).toMatchObject({ value: 0, extracted: null });
    expect(meanScore("json", [await score("json", "Nothing here.", "{}")])).toBe(0);
    expect(await score("json", "{}", "billing")).toEqual({ value: null, reason: "The target is not JSON." });
  });

  it("gives a run the micro F1 of its fields, to which empty rows add nothing", async () => {
    const scores = [
      await score("json", '{"a":1,"b":[2,3],"c":{"d":4}}', '{"a":1,"b":[2,3],"c":{"d":5}}'),
      await score("json", "no", '{"a":1}'),
      await score("json", "{}", "{}"),
    ];
    expect(scores[0]).toMatchObject({ reason: "These differ: c.d.", counts: { keys: ["a", "b[]", "c.d"] } });
    expect(meanScore("json", scores)).toBe((2 * 3) / (4 + 5));
    expect(meanScore("json", scores.slice(2))).toBe(1);
  });

  it("pairs the equal items of a long list, wherever they are", async () => {
    const items = Array.from({ length: 2000 }, (_, id) => ({ id, tags: [id, "x"] }));
    expect((await score("json", JSON.stringify(items.slice(1000).reverse()), JSON.stringify(items))).value).toBe(2 / 3);
  });
});

describe("tool_calls", () => {
  const call = (name, args) => ({ type: "function", function: { name, arguments: args } });
  const [oslo, rome] = [call("weather", '{"city":"Oslo","days":1}'), call("weather", '{"city":"Rome","days":2}')];
  const graded = async (answer) => (await createScorer("tool_calls", {})({ output: "", targets: [], ...answer })).value;

  it.each([
    ["calls in another order", [rome, oslo], [oslo, rome], 1],
    ["a missing call", [rome], [oslo, rome], 2 / 3],
    ["a wrong argument", [call("weather", '{"days": 1.0, "city": "Bern"}')], [oslo], 2 / 3],
    ["the right arguments for another tool", [call("time", oslo.function.arguments)], [oslo], 0],
    ["broken arguments", [call("weather", '{"city"')], [oslo], 2 / 5],
    ["no arguments", [call("now", "")], [call("now", "{}")], 1],
    ["a list in another order", [call("go", '{"to":[2,1]}')], [call("go", '{"to":[1,2]}')], 1 / 3],
  ])("scores %s", async (_, tool_calls, target_calls, value) => {
    expect(await graded({ tool_calls, target_calls })).toBeCloseTo(value, 12);
  });

  it("rewards an episode by its reply's calls", async () => {
    const reply = { role: "assistant", content: "", tool_calls: [rome] };
    const problem = { target: "Let me look.", targetCalls: [oslo, rome], row: { values: {} } };
    expect(await graded(answerOf({ problem, messages: [reply], turns: [{ reply }] }))).toBeCloseTo(2 / 3, 12);
  });

  it("expects no call where the target is prose, and reads calls in text only where the target has them so", async () => {
    expect(await graded({ output: "Hello", targets: ["Hi!"] })).toBe(1);
    expect(await graded({ tool_calls: [oslo], targets: ["Hi!"] })).toBe(0);
    const written = '[{"name": "weather", "arguments": {"days": 1, "city": "Oslo"}}]';
    expect(await graded({ tool_calls: [oslo], targets: [JSON.stringify(rome), written] })).toBe(1);
    expect(await graded({ output: written, targets: [written] })).toBe(1);
    expect(await graded({ output: written, target_calls: [oslo] })).toBe(0);
    expect(await graded({ tool_calls: [oslo] })).toBeNull();
  });
});
