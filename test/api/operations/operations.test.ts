import { pino } from "pino";
import { expect, test, vi } from "vitest";
import { Shutdown } from "../../../src/app/runs/shutdown.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { TunesmithError } from "../../../src/domain/errors.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { PETS_CSV, PETS_EVAL } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";
import { teacher } from "../../support/teacher.ts";

const AWAY = new TunesmithError("storage_unavailable", "db.internal:5432 is away.");
const EVAL = { ...PETS_EVAL, model: "teacher", scorers: ["exact"], cache: false };

/** The service with its container and its log, and by series what /metrics says. */
async function watched(options = {}) {
  const log = [];
  let container;
  const api = await serve({
    ...options,
    rebind(made) {
      container = made;
      made.rebind(TOKENS.logger).toConstantValue(pino({}, { write: (line) => log.push(JSON.parse(line)) }));
      options.rebind?.(made);
    },
  });
  async function scrape() {
    const lines = (await (await fetch(`${api.url}/metrics`)).text()).matchAll(/^([^#\s]\S*) (\S+)$/gm);
    return Object.fromEntries(Array.from(lines, ([, series, value]) => [series, Number(value)]));
  }
  return { ...api, container, log, scrape };
}

test("metrics follow a run from the queue to its end", async () => {
  let answer;
  const allowed = new Promise((resolve) => {
    answer = resolve;
  });
  const { overrides, prompts } = await teacher(() => allowed);
  const api = await watched({ overrides: [...overrides, "runs.concurrency=1"] });
  await api.upload("pets", PETS_CSV);
  for (const _ of [1, 2]) await api.post("/v1/runs", EVAL);
  const stream = api.events("v001");
  await stream.next();
  await expect.poll(() => prompts.length).toBeGreaterThan(0);

  const during = await api.scrape();
  expect(during).toMatchObject({
    'tunesmith_runs{kind="eval",status="running"}': 1,
    'tunesmith_runs{kind="eval",status="queued"}': 1,
    'tunesmith_runs{kind="sft",status="failed"}': 0,
    tunesmith_active_runs: 1,
    tunesmith_event_streams: 1,
    'tunesmith_http_request_duration_seconds_count{method="POST",route="/v1/runs",status="202"}': 2,
  });
  expect(during.tunesmith_oldest_queued_run_seconds).toBeGreaterThan(0);
  expect(during.process_resident_memory_bytes).toBeGreaterThan(0);

  await stream.return(undefined);
  answer("meow");
  await api.finished("v002");
  await expect.poll(api.scrape).toMatchObject({
    'tunesmith_runs{kind="eval",status="succeeded"}': 2,
    tunesmith_oldest_queued_run_seconds: 0,
    tunesmith_active_runs: 0,
    tunesmith_event_streams: 0,
    'tunesmith_model_calls_total{provider="remote",outcome="answered"}': 48,
    'tunesmith_model_tokens_total{provider="remote",direction="output"}': 48 * 20,
    'tunesmith_model_cost_dollars_total{provider="remote"}': expect.closeTo(48 * 0.00003, 9),
  });
});

test("no request can add a series of its own, nor count in another service", async () => {
  const [api, other] = [await watched(), await watched()];
  for (const path of ["/v1/runs/a", "/v1/runs/b?c", "/d", "/e/f"]) await api.call(path);
  const counts = async ({ scrape }) => Object.entries(await scrape()).filter(([name]) => /http.*_count/.test(name));
  expect(await counts(api)).toEqual([
    ['tunesmith_http_request_duration_seconds_count{method="GET",route="/v1/runs/:id",status="404"}', 2],
    ['tunesmith_http_request_duration_seconds_count{method="other",route="unmatched",status="404"}', 2],
  ]);
  expect(await counts(other)).toEqual([]);
});

test("readiness names what fails or hangs, and keeps the causes for the log", async () => {
  const clock = new ManualClock();
  const api = await watched({ rebind: (container) => container.rebind(TOKENS.clock).toConstantValue(clock) });
  const failing = async () => (await api.get("/readyz")).faults?.map(({ where }) => where);
  expect(await api.call("/readyz")).toEqual({ status: 200, body: { status: "ok" } });

  const store = api.container.get(TOKENS.runStore);
  vi.spyOn(store, "find").mockRejectedValueOnce(AWAY);
  const refusal = await api.call("/readyz");
  expect(refusal).toMatchObject({ status: 503, body: { code: "not_ready", faults: [{ where: "database" }] } });
  expect(JSON.stringify(refusal)).not.toContain("db.internal");
  expect(JSON.stringify(api.log)).toContain("db.internal");
  vi.spyOn(store, "census").mockRejectedValueOnce(AWAY);
  expect(await api.scrape()).toMatchObject({ tunesmith_database_up: 0, tunesmith_active_runs: 0 });

  const hang = () => new Promise(() => setImmediate(() => clock.advance(2000)));
  vi.spyOn(api.container.get(TOKENS.artifacts), "read").mockImplementationOnce(hang);
  expect(await failing()).toEqual(["artifacts"]);
  expect(await failing()).toBeUndefined();
  api.container.get(Shutdown).begin();
  expect(await failing()).toEqual(["running"]);
  expect((await api.call("/healthz")).status).toBe(200);
});

test("every answer carries its request's id, which leads to the run that it made", async () => {
  const api = await watched({ worker: false });
  const idOf = async (path, id) =>
    (await fetch(api.url + path, { headers: id ? { "x-request-id": id } : {} })).headers.get("x-request-id");
  for (const path of ["/healthz", "/nowhere", "/%zz", "/v1/models/none", "/api/v1/nowhere", "/"]) {
    expect(await idOf(path, "trace-1"), path).toBe("trace-1");
  }
  for (const id of [undefined, 'two "words"', "x".repeat(129)]) expect(await idOf("/", id)).toMatch(/^[\da-f-]{36}$/);

  const headers = { "x-request-id": "trace-2" };
  expect((await api.post("/v1/runs", {}, headers)).body.request_id).toBe("trace-2");
  await api.upload("pets", PETS_CSV);
  await api.post("/v1/runs", { ...EVAL, model: "builtin/tiny" }, headers);
  expect(api.log).toContainEqual(expect.objectContaining({ reqId: "trace-2", run: "v001", msg: "run submitted" }));
});
