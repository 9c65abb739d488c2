import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openPostgres } from "../../src/adapters/sql/postgres/postgres.ts";
import { TOKENS } from "../../src/app/tokens.ts";
import { type CallStage, LEASE_MS } from "../../src/domain/models/calls/rates.ts";
import { budgetContract, rateLedgerContract } from "../../src/testing/contracts/shared-limits.ts";
import { age, times } from "../support/calls.ts";
import { limitStores } from "../support/limit-stores.ts";
import { scratchFolder } from "../support/scratch-folder.ts";
import { serve, serveApart } from "../support/service.ts";
import { freshDatabase, POOL_OPTIONS } from "./support/servers.ts";

async function connect(url?: string) {
  const db = await openPostgres(url ?? (await freshDatabase()), POOL_OPTIONS);
  onTestFinished(() => db.destroy());
  return db;
}

describe("rates on PostgreSQL", () => rateLedgerContract(async () => limitStores(await connect())));
describe("budgets on PostgreSQL", () => budgetContract(async () => limitStores(await connect())));

/** A call reserves $0.10 and costs $0.02. It counts for about 270 tokens until it has used 30. */
const EVAL = {
  kind: "eval",
  model: "echo",
  dataset: "words",
  columns: { input: "word", target: "word" },
  generation: { max_tokens: 100 },
  concurrency: 4,
};
const CHAT = { model: "echo", messages: [{ role: "user", content: "Hello" }], max_tokens: 100 };

/** Services on one database, and a provider that notes which of them each call came from. */
async function team(limits: object, mayAnswer = (_caller: string, _callers: string[]) => true) {
  const callers: string[] = [];
  const held = new Map<() => void, string>();
  const provider = createServer(async (request, response) => {
    const { messages } = await json(request);
    const choices = [{ message: { content: messages.at(-1).content }, finish_reason: "stop" }];
    const body = JSON.stringify({ choices, usage: { prompt_tokens: 10, completion_tokens: 20 } });
    const caller = request.url.split("/")[1];
    callers.push(caller);
    held.set(() => response.writeHead(200, { "content-type": "application/json" }).end(body), caller);
    for (const [answer, whose] of held) if (mayAnswer(whose, callers) && held.delete(answer)) answer();
  });
  await once(provider.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => provider.close().closeAllConnections());

  const url = await freshDatabase();
  vi.stubEnv("DATABASE_URL", url);
  const db = await connect(url);
  const artifacts = { type: "folder", path: scratchFolder() };
  const overrides = (name: string) =>
    Object.entries({
      database: { type: "postgres" },
      artifacts,
      providers: { cloud: { type: "openai", base_url: `http://127.0.0.1:${provider.address().port}/${name}`, limits } },
      models: { echo: { provider: "cloud", model: "big", price: { input: 0, output: 1000 } } },
    }).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  const at = (stage: CallStage) => db.selectFrom("rated_calls").selectAll().where("stage", "=", stage).execute();

  return {
    db,
    callers,
    overrides,
    start: (name: string, options = {}) => serve({ overrides: overrides(name), ...options }),
    /** Until these many calls have been sent and these many wait, and each that waits has been turned down again. */
    async standstill(sent: number, inLine: number) {
      await expect.poll(async () => [callers.length, (await at("waiting")).length]).toEqual([sent, inLine]);
      const latest = Math.max(...(await at("waiting")).map((call) => call.lapses_at));
      await expect.poll(async () => (await at("waiting")).every((call) => call.lapses_at > latest)).toBe(true);
      expect(callers).toHaveLength(sent);
    },
    /** Once only `hanging` calls are in flight. It spares the line, whose members would have renewed their places. */
    async passMinute(hanging = 0) {
      await expect.poll(() => at("sent")).toHaveLength(hanging);
      await db
        .updateTable("rated_calls")
        .set((eb) => ({ lapses_at: eb("lapses_at", "-", 60_000) }))
        .where("stage", "!=", "waiting")
        .execute();
    },
  };
}

const words = (rows: number) => ["word", ...times(rows, (row) => `w${row}`)].join("\n");
const chats = (api, count: number) => times(count, () => api.post("/v1/chat/completions", CHAT));
const fromAtLeast = (nodes: number) => (_: string, callers: string[]) => new Set(callers).size >= nodes;

test("a request rate holds over several nodes, which take turns in the order that they asked", async () => {
  const { start, callers, standstill, passMinute } = await team({ requests_per_minute: 12 });
  const [a, b, c] = await Promise.all(["a", "b", "c"].map((name) => start(name)));
  const asked = chats(a, 14);
  await standstill(12, 2);
  asked.push(...chats(b, 5), ...chats(c, 5));
  await standstill(12, 12);
  asked.push(...chats(a, 12));
  await standstill(12, 24);
  await passMinute();
  await standstill(24, 12);
  expect(callers.slice(12).sort().join("")).toBe("aabbbbbccccc");
  await passMinute();
  expect((await Promise.all(asked)).map(({ status }) => status)).toEqual(times(36, () => 200));
});

test("a token rate holds over a run on two workers and the chats of an API node", async () => {
  const { start, callers, standstill, passMinute } = await team({ tokens_per_minute: 1750 }, fromAtLeast(2));
  const [api] = await Promise.all([start("api", { worker: false }), start("a"), start("b")]);
  await api.upload("words", words(80));
  const run = api.run(EVAL);
  // 50 calls have used 1,500 tokens, which leaves no room for another's ceiling.
  await standstill(50, 8);
  const asked = chats(api, 2);
  await standstill(50, 10);
  await passMinute();
  await Promise.all(asked);
  expect((await run).result.counts.scored).toBe(80);
  expect(new Set(callers)).toEqual(new Set(["a", "b", "api"]));
});

test("max_cost holds over three workers, and is used up to the last safe call", async () => {
  const { start, callers } = await team({}, fromAtLeast(3));
  const [api] = await Promise.all(["a", "b", "c"].map((name) => start(name)));
  await api.upload("words", words(200));
  const { id, error } = await api.run({ ...EVAL, max_cost: 1.5 });
  expect([error.code, callers.length]).toEqual(["budget_exceeded", 71]);
  expect((await api.get(`/v1/usage?run_id=${id}`)).data).toMatchObject([{ cost: 1.42 }]);
});

test("a run that fits its max_cost succeeds, though its workers' reservations together would not", async () => {
  const { start, callers } = await team({}, fromAtLeast(2));
  const [api] = await Promise.all(["a", "b", "c"].map((name) => start(name)));
  await api.upload("words", words(24));
  expect(await api.run({ ...EVAL, max_cost: 0.56 })).toMatchObject({ status: "succeeded" });
  expect(callers).toHaveLength(24);
});

test("a killed worker's reservations count as spent, and its share of the rate lapses", async () => {
  const { db, start, overrides, callers, standstill, passMinute } = await team(
    { requests_per_minute: 11 },
    (caller) => caller !== "doomed",
  );
  const doomed = await serveApart(scratchFolder(), [...overrides("doomed"), "runs.lease_seconds=4"]);
  await doomed.upload("words", words(20));
  const { id } = (await doomed.post("/v1/runs", { ...EVAL, max_cost: 0.6 })).body;
  await expect.poll(() => callers).toHaveLength(4);
  await doomed.kill();

  const heir = await start("heir", {
    overrides: [...overrides("heir"), "runs.lease_seconds=6"],
    // Were it to help with the run before taking it over, the takeover could cut off calls of its own.
    rebind: (container) => container.rebind(TOKENS.shardStore).toConstantValue(undefined),
  });
  await expect.poll(() => callers).toHaveLength(10);
  await age(db, LEASE_MS);
  expect([(await heir.finished(id)).error.code, callers.length]).toEqual(["budget_exceeded", 10]);

  await passMinute(4);
  const asked = chats(heir, 12);
  await standstill(21, 1);
  await passMinute();
  await Promise.all(asked);
});
