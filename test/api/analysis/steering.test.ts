import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tinyModelFiles } from "../../../src/adapters/engine/builtin-tiny.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

const TINY = "builtin/tiny";
const loud = { direction: "a001/loud", strength: 20 };
const CONFIG = {
  providers: { remote: { type: "openai", base_url: "http://127.0.0.1:9/v1" } },
  models: {
    loud: { model: TINY, steering: loud },
    still: { model: TINY, steering: { ...loud, strength: 0 } },
    hosted: { provider: "remote", model: "any", steering: loud },
    narrow: { model: "./narrow", steering: loud },
  },
};

const prompts = ["one", "two", "six", "ten"].flatMap((word) => [
  { text: `${word}!`, label: "loud", correct: "!", incorrect: "." },
  { text: `${word}.`, label: "calm", correct: "!", incorrect: "." },
]);
const find = { type: "concept_direction", name: "loud", positive: "loud", negative: "calm" };
const analysis = (...ops) => ({ kind: "analysis", model: TINY, prompts, ops });
const evaluation = {
  kind: "eval",
  dataset: "rows",
  columns: { input: "q", target: "a" },
  generation: { max_tokens: 6 },
};

async function withDirection(...ops) {
  const folder = scratchFolder();
  const files = tinyModelFiles();
  files["config.json"] = JSON.stringify({ ...JSON.parse(files["config.json"]), hidden_size: 32 });
  mkdirSync(join(folder, "narrow"));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, "narrow", name), content);
  const configFile = join(folder, "tunesmith.yaml");
  writeFileSync(configFile, JSON.stringify(CONFIG));
  const api = await serve({ configFile });
  await api.upload("rows", "q,a\nHello,Hi\n");
  return { api, found: await api.run(analysis(find, ...ops)) };
}

test("a direction that an analysis finds steers later operations, chats and evals", async () => {
  const edit = (name, ...edits) => ({ type: "intervene", name, edits });
  const { api, found } = await withDirection(
    edit("none", { type: "add", strength: 0 }),
    edit("more", { type: "add", direction: "loud", strength: 20 }),
    edit("removed", { type: "project_out" }),
    edit("blank", { type: "zero", hook: "blocks.1.hook_resid_post", positions: [-1] }),
  );
  const { result } = found;
  expect(result.loud).toMatchObject({ hook: "blocks.0.hook_resid_post", accuracy: 1, prompts: { held_out: 2 } });
  expect(result.none).toMatchObject({ top_token_changed: 0, logit_diff: { change: expect.closeTo(0, 4) } });
  expect(result.more.top_token_changed).toBeGreaterThan(0);
  expect(result.removed.logit_diff.change).not.toBeCloseTo(0);
  expect(result.blank.logit_diff.after).toBe(0);

  const chat = async (model) => {
    const request = { model, messages: [{ role: "user", content: "Hello" }], max_tokens: 6, temperature: 0 };
    return (await api.post("/v1/chat/completions", request)).body.choices[0].message.content;
  };
  const [plain, steered] = [await chat(TINY), await chat("loud")];
  expect(steered).not.toBe(plain);
  expect(await chat("still")).toBe(plain);

  const reply = async (spec) => (await api.list((await api.run({ ...evaluation, ...spec })).id, "samples"))[0];
  const unsteered = await reply({ model: TINY });
  const named = await reply({ model: "loud" });
  expect(named.cached).toBe(false);
  expect(named.output).not.toEqual(unsteered.output);
  expect(await reply({ model: TINY, steering: loud })).toMatchObject({ output: named.output, cached: true });
  expect(await reply({ model: "loud", steering: { ...loud, strength: 0 } })).toMatchObject({
    output: unsteered.output,
    cached: false,
  });
});

test("a leaderboard names its steered rows, and a steered model can teach its own base", async () => {
  const { api } = await withDirection();
  const { kind: _, ...task } = evaluation;
  const board = await api.post("/v1/leaderboards", { models: [TINY, { model: TINY, steering: loud }], evals: [task] });
  expect(JSON.stringify(board.body)).toContain("builtin/tiny + 20 × a001/loud");

  const klFrom = async (teacher) => {
    const spec = { ...task, columns: { input: "q" }, kind: "distill", base_model: TINY, teacher, max_steps: 1 };
    return (await api.list((await api.run(spec)).id, "metrics"))[0].teacher_kl;
  };
  expect(await klFrom("still")).toBeCloseTo(0, 3);
  expect(await klFrom("loud")).toBeGreaterThan(0.1);
});

test("what cannot be steered, or done with a steered model, is refused with the reason", async () => {
  const { api } = await withDirection();
  const steered = (steering) => ({ ...evaluation, model: TINY, steering });
  for (const [spec, reason] of [
    [{ ...evaluation, model: "hosted" }, /models.hosted.steering: .*"remote" does not expose/],
    [{ ...evaluation, model: "narrow" }, /from a model of width 64, and this one has width 32/],
    [{ kind: "sft", base_model: "loud", dataset: "rows" }, /loud is steered/],
    [{ ...analysis(find), model: "loud" }, /loud is steered/],
    [steered({ direction: "a009/loud" }), /steering.direction: .*a009/],
    [steered({ direction: "a001/lout" }), /steering.direction: .*loud/],
    [steered({ ...loud, mode: "project_out" }), /steering.strength: project_out removes all/],
    [analysis({ ...find, negative: "calms" }), /No prompt has the label "calms".*calm/],
    [analysis({ type: "intervene", edits: [{ type: "add" }] }), /concept_direction/],
  ]) {
    expect(await api.post("/v1/runs", spec)).toMatchObject({
      status: 422,
      body: { detail: expect.stringMatching(reason) },
    });
  }
  expect((await api.get("/v1/export?model=loud")).detail).toMatch(/loud is steered/);
});
