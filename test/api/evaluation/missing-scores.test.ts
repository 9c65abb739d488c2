import { EventEmitter, once } from "node:events";
import { describe, expect, test } from "vitest";
import { TOKENS } from "../../../src/app/tokens.ts";
import { configFile, fakeProvider } from "../../support/chat-providers.ts";
import { jsonl } from "../../support/chats.ts";
import { flakyProvider } from "../../support/flaky-provider.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { PETS_CSV } from "../../support/pets.ts";
import { serveReplay } from "../../support/replay.ts";
import { serve } from "../../support/service.ts";

const rows = (count) => Array.from({ length: count }, (_, i) => ({ question: `${i}`, answer: `${i}` }));
const RUBRIC = { type: "rubric", model: "replay:judge", prompt: "Is it good?" };

async function resumed(api, id) {
  expect((await api.post(`/v1/runs/${id}/resume`)).status).toBeLessThan(300);
  return api.finished(id);
}

describe("a run that loses samples", () => {
  test.each([56, 4])("fails with the cause if %i of 60 calls fail, wins nothing, and can be resumed", async (lost) => {
    let isBroken = true;
    const api = await serveReplay((model, question) => {
      if (model === "steady") return Number(question) % 2 ? question : "no";
      return isBroken && Number(question) >= 60 - lost ? 400 : question;
    });
    await api.addRows("rows", rows(60));
    const { body } = await api.post("/v1/leaderboards", {
      models: ["replay:steady", "replay:flaky"],
      evals: [{ dataset: "rows", columns: { input: "question", target: "answer" } }],
    });
    const [steady, flaky] = await Promise.all(body.cells.map(({ run }) => api.finished(run)));
    expect(flaky).toMatchObject({ status: "failed", result: null });
    expect(flaky.error.message).toMatch(/samples failed or could not be scored.*at most 5%.*No\./);
    expect((await api.get(`/v1/leaderboards/${body.id}`)).cells[1]).toMatchObject({
      result: null,
      against_baseline: null,
    });
    const { scores } = await api.get(`/v1/comparisons?baseline=${steady.id}&candidate=${flaky.id}`);
    expect(scores.exact).toMatchObject({ candidate_mean: null, delta: null, p_value: null, incomplete: [flaky.id] });

    isBroken = false;
    expect((await resumed(api, flaky.id)).result.scores.exact).toMatchObject({ mean: 1, n: 60 });
  });

  test("succeeds with a warning at 3 of 60, and rows without a target do not count", async () => {
    const api = await serveReplay((_, question) => (Number(question) < 3 ? 400 : question));
    const asked = (content) => ({ role: "user", content });
    const answered = rows(60).map(({ question }) => ({
      messages: [asked(question), { role: "assistant", content: question }],
    }));
    await api.addRows("rows", [...answered, ...Array(40).fill({ messages: [asked("99")] })]);
    const run = await api.evaluate("m", "rows", { columns: undefined });
    expect(run.result).toMatchObject({ scores: { exact: { n: 57 } }, outcomes: { exact: { untargeted: 40 } } });
    expect(run.warnings.join()).toMatch(/3 of 100 samples failed/);
  });

  test.each([
    ["unreadable", "Looks fine to me."],
    ["off the scale", "<score>11</score>"],
  ])("stops within a few dozen samples if the verdicts are %s, and keeps the replies", async (_, verdict) => {
    const calls = { m: 0, judge: 0 };
    let said = verdict;
    const api = await serveReplay((model, question) => {
      calls[model]++;
      return model === "judge" ? said : question;
    });
    await api.addRows("rows", rows(300));
    const run = await api.evaluate("m", "rows", { scorers: [RUBRIC] });
    expect(run.error.message).toMatch(/stopped early.*rubric: The judge/);
    expect(calls.m).toBeLessThanOrEqual(52);
    const [paid, saved] = [calls.m, (await api.list(run.id, "samples")).length];

    said = "<score>5</score>";
    expect((await resumed(api, run.id)).result.scores.rubric).toMatchObject({ mean: 1, n: 300 });
    expect(calls.m).toBeLessThan(300 + paid - saved / 2);
  });

  test("gets past a patch of bad rows at the start of the file when it is resumed", async () => {
    const api = await serveReplay((_, question) => (Number(question) < 24 ? 400 : question));
    await api.addRows("rows", rows(500));
    const { id, status } = await api.evaluate("m", "rows", { concurrency: 1 });
    expect(status).toBe("failed");
    expect((await resumed(api, id)).result.counts).toMatchObject({ scored: 476, failed: 24 });
  });
});

describe("a model that reasons", () => {
  async function serveReasoner(tokens) {
    const provider = await fakeProvider("openai", ({ max_tokens, max_completion_tokens, messages }) =>
      (max_tokens ?? max_completion_tokens) > tokens
        ? `<think>Hmm.</think>${messages[0].content}`
        : { content: `<think>Perhaps it is ${messages[0].content}`, finish_reason: "length" },
    );
    const api = await serve({ configFile: configFile({ providers: { p: provider.settings } }) });
    await api.upload("rows", jsonl(rows(5)));
    return api.run({
      kind: "eval",
      model: "p:m",
      dataset: "rows",
      columns: { input: "question", target: "answer" },
      scorers: ["contains"],
    });
  }

  test("has room for it by default", async () => {
    expect((await serveReasoner(400)).result.scores.contains.mean).toBe(1);
  });

  test("gets no score from replies that were cut before their answer", async () => {
    expect((await serveReasoner(10_000)).error.message).toMatch(
      /5 of 5 .* before its answer began. Raise generation.max_tokens/,
    );
  });
});

describe("a score belongs to one model", () => {
  test("a server's model and its judge are asked again, unless the spec says cache: true", async () => {
    let isGood = true;
    const api = await serveReplay((model, question) =>
      model === "judge" ? `<score>${isGood ? 5 : 1}</score>` : isGood ? question : "no",
    );
    await api.addRows("rows", rows(10));
    const means = ({ result }) => [result.scores.exact.mean, result.scores.rubric.mean, result.usage.cached];
    const scorers = ["exact", RUBRIC];
    expect(means(await api.evaluate("m", "rows", { scorers }))).toEqual([1, 1, 0]);
    isGood = false;
    expect(means(await api.evaluate("m", "rows", { scorers }))).toEqual([0, 0, 0]);
    isGood = true;
    expect(means(await api.evaluate("m", "rows", { scorers, cache: true }))).toEqual([0, 0, 10]);

    const comparison = await api.get("/v1/comparisons?baseline=v001&candidate=v003");
    expect([comparison.baseline.cached, comparison.candidate.cached]).toEqual([0, 10]);
    expect(comparison.warnings.join()).toContain("10 of v003's replies came from the cache");
  });

  test("a model that is pinned is not asked again", async () => {
    const api = await serve();
    await api.upload("rows", jsonl(rows(2)));
    const spec = {
      kind: "eval",
      model: "builtin/tiny",
      dataset: "rows",
      columns: { input: "question", target: "answer" },
      generation: { max_tokens: 4 },
    };
    await api.run(spec);
    expect((await api.run(spec)).result.usage.cached).toBe(2);
  });

  test.each(["model", "judge"])("a run is not resumed after its %s has moved to another server", async (moved) => {
    const [first, second] = [await fakeProvider("openai", () => 400), await fakeProvider("openai", () => "0")];
    const providers = { model: first.settings, judge: first.settings };
    const before = await serve({ configFile: configFile({ providers }) });
    await before.upload("rows", jsonl(rows(2)));
    const scorers = [{ ...RUBRIC, model: "judge:j" }];
    const { id } = await before.run({
      kind: "eval",
      model: "model:m",
      dataset: "rows",
      columns: { input: "question" },
      scorers,
    });
    await before.close();

    const after = await serve({
      dataDir: before.dataDir,
      configFile: configFile({ providers: { ...providers, [moved]: second.settings } }),
    });
    const { status, body } = await after.post(`/v1/runs/${id}/resume`);
    expect(status).toBe(409);
    expect(body.detail).toContain(
      `at ${first.settings.base_url} (type openai), and providers.${moved} is now at ${second.settings.base_url}`,
    );
    expect(second.requests).toEqual([]);
  });
});

test.each([
  ["every rollout", ["cat", "dog", "cow", "bee"]],
  ["a quarter of the rollouts", ["cat"]],
])(
  "a one-step grpo run fails with the cause, and no checkpoint, if there is no reward for %s",
  async (_, unreadable) => {
    const api = await serveReplay((_model, question) =>
      unreadable.some((animal) => new RegExp(`\\b${animal}\\b`).test(question)) ? "Fine." : "<score>3</score>",
    );
    await api.upload("pets", PETS_CSV);
    const rollouts = { group_size: 2, batch_size: 24, max_steps: 1, generation: { max_tokens: 2 }, rewards: [RUBRIC] };
    const run = await api.run({
      kind: "grpo",
      base_model: "builtin/tiny",
      dataset: "pets",
      columns: { input: "animal" },
      ...rollouts,
    });
    expect(run.error.message).toMatch(/\d+ of 48 rollouts got no reward.*The judge/);
    expect(await api.list(run.id, "checkpoints")).toEqual([]);
  },
);

test.each(["model", "judge"])("a %s that hangs shows in the progress after five seconds", async (silent) => {
  const clock = new ManualClock();
  const calls = new EventEmitter();
  const hasHung = once(calls, "hung");
  const answering = await flakyProvider(() => 200);
  const hanging = await flakyProvider(() => {
    calls.emit("hung");
    return "hang";
  });
  const at = (name) => ({ type: "openai", base_url: (name === silent ? hanging : answering).url });
  const api = await serve({
    configFile: configFile({ providers: { model: at("model"), judge: at("judge") } }),
    rebind: (container) => container.rebind(TOKENS.clock).toConstantValue(clock),
  });
  await api.upload("rows", jsonl(rows(1)));
  const spec = {
    kind: "eval",
    model: "model:m",
    dataset: "rows",
    columns: { input: "question" },
    scorers: [{ ...RUBRIC, model: "judge:m" }],
  };
  const { body } = await api.post("/v1/runs", spec);
  await hasHung;
  clock.advance(5000);
  let detail;
  for await (const { data } of api.events(body.id)) {
    detail = data.progress?.detail;
    if (detail) break;
  }
  expect(detail).toBe(`waiting: ${silent}:m has sent nothing for 5 s.`);
  await api.post(`/v1/runs/${body.id}/cancel`);
});
