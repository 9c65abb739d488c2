/**
 * `npm run build && npx tsx bench/chaos.ts [--seed N] [--runs N] [--kills N]`. Kills the processes of a cluster while
 * it works, restarts its PostgreSQL, and compares every run with the same spec run in peace on the embedded stores.
 * The seed picks the victims and the pauses. What each is doing at that moment is up to the machine.
 */

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual, parseArgs } from "node:util";
import { openArtifacts } from "../src/app/composition/file-stores.ts";
import { Pcg64 } from "../src/domain/random.ts";
import { cluster } from "../test/integration/support/cluster.ts";
import { postgresServer } from "../test/integration/support/postgres-server.ts";
import { makeBucket, s3Server } from "../test/integration/support/s3-server.ts";
import { apiAt } from "../test/support/api.ts";
import { DATASETS, echoProvider, mixedSpecs, outcomeOf } from "./chaos-runs.ts";
import { BIN, withService } from "./service.ts";

const ROLES = ["api", "api", "worker", "worker", "worker"] as const;
/** Places in ROLES. A worker, which has more to lose, is twice as likely as an API node. */
const VICTIMS = [0, 1, 2, 2, 3, 3, 4, 4];
const LEASE_SECONDS = 6;
/** Longer than a lease, which is the harder case. */
const OUTAGE_MS = 8000;
const PROVIDER_LATENCY_MS = 100;
/** Runs are submitted this far ahead of the kills, so that there is always work, and submissions meet kills too. */
const HEAD_START = 8;
const STUCK_MS = 180_000;

const option = (value: number) => ({ type: "string", default: String(value) }) as const;
const { values } = parseArgs({ options: { seed: option(1), runs: option(50), kills: option(20) } });
const [seed, runCount, killCount] = [values.seed, values.runs, values.kills].map(Number);
const specs = mixedSpecs(runCount);
const rng = new Pcg64([seed]);
const below = (limit: number) => rng.next32() % limit;

async function inPeace(overrides: readonly string[]) {
  return withService([...overrides, "engine.threads=1"], async ({ url, folder }) => {
    const api = apiAt(url);
    for (const [name, content] of Object.entries(DATASETS)) await api.upload(name, content);
    const outcomes = [];
    for (const spec of specs) {
      const { id, status, error } = await api.run(spec);
      if (status !== "succeeded") throw new Error(`Undisturbed, ${id} ${status}: ${error.message}`);
      outcomes.push(await outcomeOf(id, api.get, (key) => readFile(join(folder, "artifacts", key))));
    }
    return outcomes;
  });
}

async function inChaos(team, postgres, overrides: readonly string[]) {
  const nodes = await Promise.all(ROLES.map((role) => team[role](...overrides)));
  const tally = { api: 0, worker: 0, busyWorker: 0, withoutWork: 0 };

  /** As a client behind a load balancer would: on to the other node after a failure that is not its own. */
  async function ask(request) {
    for (let turn = 0, since = Date.now(); Date.now() - since < STUCK_MS; await sleep(200)) {
      const { status, body } = await request(nodes[turn++ % 2]).catch(() => ({ status: 503 }));
      if (status < 300) return body;
      if (status !== 503) throw new Error(`${status}: ${body.detail}`);
    }
    throw new Error("No API node answers.");
  }
  const get = (path: string) => ask((api) => api.call(path));
  const allRuns = async () => (await get("/v1/runs?limit=1000")).data;
  const unfinished = async () => (await allRuns()).filter(({ finished_at }) => finished_at === null);
  const submitted = [];
  function submitUpTo(count: number) {
    for (let n = submitted.length; n < Math.min(count, runCount); n++) {
      submitted.push(ask((api) => api.post("/v1/runs", specs[n], { "idempotency-key": `run-${n}` })));
    }
  }

  for (const [name, content] of Object.entries(DATASETS)) await nodes[0].upload(name, content);
  submitUpTo(HEAD_START);
  await Promise.all(submitted);
  const restartAfter = Math.floor(killCount / 4) + below(Math.ceil(killCount / 2));
  for (let kill = 0; kill < killCount; kill++) {
    await sleep(500 + below(2500));
    submitUpTo(HEAD_START + Math.ceil(((kill + 1) * (runCount - HEAD_START)) / killCount));
    await sleep(below(300));
    const picked = VICTIMS[below(VICTIMS.length)];
    const role = ROLES[picked];
    const victim = role === "worker" ? await busyWorker(nodes, picked) : picked;
    const jobs = await activeJobs(nodes[victim].url);
    await nodes[victim].kill();
    tally[role]++;
    if (jobs > 0) tally.busyWorker++;
    await Promise.all(submitted);
    const left = (await unfinished()).length;
    if (left === 0) tally.withoutWork++;
    console.log(`kill ${kill + 1}: ${role} ${victim} with ${jobs} jobs; ${left} runs unfinished`);
    nodes[victim] = await team[role](...overrides);
    if (kill !== restartAfter) continue;
    console.log("PostgreSQL restarts");
    await postgres.restart(() => sleep(OUTAGE_MS));
  }

  submitUpTo(runCount);
  const ids = (await Promise.all(submitted)).map(({ id }) => id);
  for (let seen = "", since = Date.now(); seen !== "[]"; await sleep(1000)) {
    const now = JSON.stringify((await unfinished()).map(({ id, status, progress }) => ({ id, status, progress })));
    if (now !== seen) [seen, since] = [now, Date.now()];
    if (Date.now() - since > STUCK_MS) throw new Error(`These runs are stuck: ${seen}`);
  }
  return { ids, get, tally, stored: (await allRuns()).length };
}

/** Killing an idle worker tests little, so a busy one takes its place, if there is one within a lease or two. */
async function busyWorker(nodes, picked: number) {
  const workers = [picked, ...ROLES.keys()].filter((place) => ROLES[place] === "worker");
  for (const since = Date.now(); Date.now() - since < 2000 * LEASE_SECONDS; await sleep(100)) {
    for (const place of workers) if ((await activeJobs(nodes[place].url)) > 0) return place;
  }
  return picked;
}

async function activeJobs(url: string) {
  const metrics = await (await fetch(`${url}/metrics`)).text();
  return Number(/^tunesmith_active_runs (\d+)/m.exec(metrics)[1]);
}

function faultsOf(id: string, actual, expected): string[] {
  if (actual.status !== "succeeded") return [`${id} ${actual.status}: ${actual.error?.message}`];
  const counted = (items, key: string) => items.every((item, i) => item[key] === i);
  return [
    ...(counted(actual.metrics, "step") ? [] : [`${id} lacks a step, or has one twice`]),
    ...(counted(actual.samples, "index") ? [] : [`${id} lacks a sample, or has one twice`]),
    ...Object.keys(expected)
      .filter((part) => !isDeepStrictEqual(actual[part], expected[part]))
      .map((part) => `${id} differs in ${part}: ${firstDifference(actual[part], expected[part])}`),
  ];
}

function firstDifference(...sides: unknown[]): string {
  const [ours, theirs] = sides.map((side) => JSON.stringify(side) ?? "");
  let at = 0;
  while (at < ours.length && ours[at] === theirs[at]) at++;
  return [ours, theirs].map((text) => text.slice(Math.max(0, at - 60), at + 60)).join(" instead of ");
}

const cleanups = [];
try {
  const provider = await echoProvider();
  cleanups.push(provider.close);
  console.log(`Running ${runCount} specs undisturbed`);
  const expected = await inPeace(provider.overrides);
  const needed = provider.calls;
  Object.assign(provider, { calls: 0, latencyMs: PROVIDER_LATENCY_MS });

  const postgres = await postgresServer();
  cleanups.push(postgres.stop);
  const s3 = await s3Server();
  cleanups.push(s3.stop);
  const bucket = await makeBucket(s3);
  const team = cluster({
    database: postgres.url,
    bucket,
    bin: BIN,
    config: { runs: { lease_seconds: LEASE_SECONDS } },
  });
  cleanups.push(team.close);

  const began = performance.now();
  const { ids, get, tally, stored } = await inChaos(team, postgres, provider.overrides);
  const seconds = Math.round((performance.now() - began) / 1000);
  const artifacts = await openArtifacts(team.config(), "");
  const faults = [];
  for (const [n, id] of ids.entries()) {
    faults.push(...faultsOf(id, await outcomeOf(id, get, (key) => artifacts.read(key)), expected[n]));
  }
  const errors = team.log().filter((line) => /"level":[56]0/.test(line));
  faults.push(...errors.map((line) => `An error was logged: ${line.slice(0, 400)}`));
  if (stored !== runCount) faults.push(`${runCount} submissions made ${stored} runs`);
  if (tally.withoutWork > 0) faults.push(`${tally.withoutWork} kills came when there was no work, and prove nothing`);

  const total = (part: string) => expected.reduce((sum, outcome) => sum + (outcome[part].length ?? 0), 0);
  const takeovers = team.log().filter((line) => line.includes("presumed dead")).length;
  console.log(`
Seed ${seed}: ${runCount} runs in ${seconds} s, with ${total("metrics")} steps, ${total("samples")} samples and ${total("rows")} output rows.
Killed ${tally.api} API nodes and ${tally.worker} workers, ${tally.busyWorker} of them busy. Runs were taken over ${takeovers} times.
The provider got ${provider.calls} calls where ${needed} were needed: ${provider.calls - needed} were repeated.`);
  console.log(faults.length === 0 ? "Every run succeeded, and equals its undisturbed twin." : faults.join("\n"));
  process.exitCode = faults.length === 0 ? 0 : 1;
} finally {
  for (const cleanup of cleanups.reverse()) await cleanup();
}
