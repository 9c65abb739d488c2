import { expect, test } from "vitest";
import { TOKENS } from "../../../src/app/tokens.ts";
import { configFile, fakeProvider } from "../../support/chat-providers.ts";
import { serve } from "../../support/service.ts";

const HOSTILE = '<img src=x onerror="alert(1)"></dd><script>alert(2)</script>';
const ROWS = Array.from({ length: 12 }, (_, i) => `q${i},yes,${i % 2 ? "odd" : "even"}`);
const QUIZ = { dataset: "quiz", columns: { input: "question", target: "answer" }, group_by: "kind" };
const BOARD = {
  models: [
    { label: "=base", model: "fake:m" },
    { label: "prompted", model: "fake:m", system_prompt: "Say yes.", generation: { temperature: 0.5 } },
  ],
  evals: [{ ...QUIZ, generation: { max_tokens: 7 } }],
};

/** Unprompted, it is right on q0 and q1 alone. Prompted, it is wrong on q0 alone. */
function answer({ messages }) {
  const question = messages.at(-1).content;
  const right = messages[0].role === "system" ? question !== "q0" : ["q0", "q1"].includes(question);
  return right ? "yes" : HOSTILE;
}

async function setUp({ reply = answer, ...options } = {}) {
  const provider = await fakeProvider("openai", reply);
  const config = configFile({ providers: { fake: provider.settings } });
  const api = await serve({ configFile: config, ...options });
  await api.upload("quiz", ["question,answer,kind", ...ROWS].join("\n"));
  return { api, provider, config };
}

async function settled(api, id = "b001") {
  for (const { run } of (await api.get(`/v1/leaderboards/${id}`)).cells) await api.finished(run);
  return api.get(`/v1/leaderboards/${id}`);
}

const idleQueue = (container) => {
  container.get(TOKENS.queue).work = () => {};
};

test("a board scores each model, tests it against the first, and keeps text as text in every report", async () => {
  const { api, provider } = await setUp();
  expect((await api.post("/v1/leaderboards", BOARD)).status).toBe(202);
  const { status, cells } = await settled(api);

  expect(status).toBe("succeeded");
  expect(cells).toMatchObject([
    { model: "=base", eval: "quiz", result: { scores: { exact: { mean: 2 / 12 } } }, against_baseline: null },
    { model: "prompted", against_baseline: { exact: { delta: 9 / 12, improved: 10, regressed: 1 } } },
  ]);
  expect(cells[1].against_baseline.exact.p_value).toBeCloseTo((2 * 12) / 2 ** 11, 10);
  const prompted = provider.requests.find(({ messages }) => messages.length === 2);
  expect([prompted.temperature, prompted.max_tokens ?? prompted.max_completion_tokens]).toEqual([0.5, 7]);

  const text = async (path) => (await fetch(api.url + path)).text();
  const pages = await Promise.all(
    [
      "/v1/leaderboards/b001/export",
      "/v1/comparisons/html?baseline=v001&candidate=v002",
      "/v1/runs/v001/export?format=html",
    ].map(text),
  );
  for (const page of pages) {
    expect(page).toContain("&lt;script&gt;alert(2)");
    expect(page).toContain("exact by kind");
    expect(page).not.toMatch(/<(img|script|link)/);
  }
  for (const page of pages.slice(0, 2))
    expect(page).toMatch(/is better than.*\+75\.0 points.*10 improved and 1 got worse/);
  expect(await text("/v1/leaderboards/b001/export?format=csv")).toContain(
    "\r\n'=base,quiz,v001,succeeded,exact,0.1666",
  );
  expect(await text("/v1/leaderboards/b001/export?format=markdown")).toContain("+75.0 better (p = 0.012)");
  expect((await api.post("/v1/leaderboards/b001/cancel")).status).toBe(409);
});

test("one bad cell stops the whole board before any run is made", async () => {
  const { api } = await setUp();
  const refusal = async (change) => (await api.post("/v1/leaderboards", { ...BOARD, ...change })).body;

  expect(await refusal({ models: ["fake:m", "nobody"] })).toMatchObject({
    status: 422,
    code: "unknown_model",
    detail: expect.stringMatching(/^nobody on quiz: /),
  });
  expect((await refusal({ evals: [QUIZ, "gsm8"] })).detail).toMatch(/on gsm8: .*gsm8k/);
  expect((await refusal({ models: ["fake:m", "fake:m"] })).detail).toContain("`label`");
  expect((await refusal({ evals: [QUIZ, QUIZ] })).detail).toContain("`name`");
  expect((await refusal({ evals: [{ ...QUIZ, scorer: [] }] })).detail).toMatch(/evals\[0\]\.scorer: .*scorers/);
  expect([(await api.get("/v1/runs")).data, (await api.get("/v1/leaderboards")).data]).toEqual([[], []]);
});

test("a cancelled board outlives its server, and resumes in the same runs", async () => {
  const { api, config } = await setUp({ rebind: idleQueue });
  expect((await api.post("/v1/leaderboards", BOARD)).body.status).toBe("queued");
  expect((await api.post("/v1/leaderboards/b001/cancel")).body.status).toBe("cancelled");
  await api.close();

  const next = await serve({ dataDir: api.dataDir, configFile: config });
  expect((await next.get("/v1/leaderboards")).data).toMatchObject([{ id: "b001", status: "cancelled" }]);
  await next.post("/v1/leaderboards/b001/resume");
  expect((await settled(next)).status).toBe("succeeded");
  expect((await next.get("/v1/runs")).data).toHaveLength(2);
});

test("a model that fails leaves the others' scores, and is named in the report", async () => {
  const { api } = await setUp({ reply: (body) => (body.model === "locked" ? 401 : "yes") });
  await api.post("/v1/leaderboards", { models: ["fake:locked", "fake:m"], evals: [QUIZ], limit: 5 });

  expect(await settled(api)).toMatchObject({
    status: "failed",
    cells: [{ status: "failed" }, { result: { scores: { exact: { mean: 1, n: 5 } } }, against_baseline: null }],
  });
  expect(await (await fetch(`${api.url}/v1/leaderboards/b001/export`)).text()).toContain(
    "fake:locked on quiz (v001) failed",
  );
});

test("resuming a board that succeeded asks again for its failed samples alone", async () => {
  let down = "q3";
  const { api, provider } = await setUp({ reply: ({ messages }) => (messages.at(-1).content === down ? 400 : "yes") });
  await api.upload("quiz", `question,answer,kind\n${Array.from({ length: 20 }, (_, i) => `q${i},yes,any\n`).join("")}`);
  await api.post("/v1/leaderboards", { models: ["fake:m"], evals: [QUIZ] });
  expect(await settled(api)).toMatchObject({ status: "succeeded", cells: [{ result: { counts: { failed: 1 } } }] });
  const comparedRows = async () => (await api.get("/v1/comparisons?baseline=v001&candidate=v001")).scores.exact.n;
  expect(await comparedRows()).toBe(19);

  down = "";
  await api.post("/v1/leaderboards/b001/resume");
  expect((await settled(api)).cells[0].result.counts).toMatchObject({ scored: 20, failed: 0 });
  expect(await comparedRows()).toBe(20);
  expect(provider.requests).toHaveLength(21);
  expect((await api.post("/v1/leaderboards/b001/resume")).status).toBe(409);
});
