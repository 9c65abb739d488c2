import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { request } from "undici";
import { expect, onTestFinished, test, vi } from "vitest";
import { KEYS_FRESH_MS, KEYS_OUTAGE_MS } from "../../../src/app/operations/access/api-key-cache.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { TunesmithError } from "../../../src/domain/errors.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { PETS_CSV, PETS_EVAL } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const bearer = (key) => (key ? { authorization: `Bearer ${key}` } : {});

async function guarded(options = {}) {
  const clock = new ManualClock();
  let store;
  const rebind = (container) => {
    container.rebind(TOKENS.clock).toConstantValue(clock);
    store = container.get(TOKENS.keyStore);
  };
  const api = await serve({ worker: false, rebind, ...options });
  const owner = bearer(api.key);
  const ask = async (path, headers) => {
    const answer = await request(api.url + path, { headers });
    return { status: answer.statusCode, headers: answer.headers, body: await answer.body.json() };
  };
  return {
    ...api,
    clock,
    store,
    owner,
    ask,
    create: async (name, access) => (await api.post("/v1/keys", { name, access }, owner)).body,
    revoke: (id) => api.post(`/v1/keys/${id}/revoke`, undefined, owner),
    status: async (key, headers) => (await ask("/v1/runs", { ...bearer(key), ...headers })).status,
  };
}

function withEnvironmentKey(key) {
  vi.stubEnv("TUNESMITH_API_KEY", key);
  onTestFinished(() => void vi.unstubAllEnvs());
}

test("the first key closes a loopback server, is shown once, and is kept only as a digest", async () => {
  const api = await guarded();
  expect([await api.status(), await api.status("any")]).toEqual([200, 200]);

  const { key, ...record } = (await api.post("/v1/keys", { name: "ann" })).body;
  expect(key).toMatch(/^tml-[0-9a-f]{64}$/);
  expect(record).toMatchObject({ id: "k001", access: "full", ends_with: key.slice(-4), last_used_at: null });
  expect([await api.status(), await api.status("any"), await api.status(key)]).toEqual([401, 401, 200]);
  expect(await api.status(undefined, { "x-api-key": key })).toBe(200);

  api.clock.advance(60_000);
  const { data } = (await api.ask("/v1/keys", bearer(key))).body;
  expect(data).toEqual([{ ...record, last_used_at: "2030-01-01T00:01:00.000Z" }]);
  const files = readdirSync(api.dataDir).filter((name) => name.startsWith("tunesmith.db"));
  const stored = files.map((name) => readFileSync(join(api.dataDir, name), "latin1")).join();
  expect([stored.includes("k001"), stored.includes(key.slice(4))]).toEqual([true, false]);

  await api.revoke("k001");
  expect([await api.status(), await api.status(key)]).toEqual([200, 401]);
});

test("a data folder tells git to ignore its key, and keeps a .gitignore that it has", async () => {
  const { dataDir, close } = await serve();
  const file = join(dataDir, ".gitignore");
  expect(readFileSync(file, "utf8")).toBe("server-key\n");
  await close();
  writeFileSync(file, "*\n");
  await serve({ dataDir });
  expect(readFileSync(file, "utf8")).toBe("*\n");
});

test("a server behind a proxy is never open, and its folder's owner is never shut out", async () => {
  const api = await guarded({ overrides: ["server.allowed_hosts=tune.example"] });
  expect(await api.status()).toBe(401);
  const { id, key } = await api.create("ann");
  await api.revoke(id);
  expect([await api.status(), await api.status("any"), await api.status(key)]).toEqual([401, 401, 401]);
  expect(await api.status((await api.create("bob")).key)).toBe(200);
});

test("a revocation by another node takes a second, and ends the key's open streams", async () => {
  const api = await guarded();
  await api.upload("pets", PETS_CSV);
  await api.post("/v1/runs", PETS_EVAL);
  const [ann, bob] = [await api.create("ann", "read"), await api.create("bob", "read")];
  const [cut, kept] = [ann, bob].map(({ key }) => api.events("v001", bearer(key)));
  await Promise.all([cut.next(), kept.next()]);

  await api.store.revoke(ann.id, "now");
  api.clock.advance(KEYS_FRESH_MS);
  await expect(cut.next()).rejects.toThrow("terminated");
  expect(await api.status(ann.key)).toBe(401);
  await api.post("/v1/runs/v001/cancel", undefined, api.owner);
  expect((await kept.next()).value.data.status).toBe("cancelled");
});

test("without its database a node trusts the keys that it last read for a minute, and then nobody's", async () => {
  const api = await guarded();
  const { key } = await api.create("ann");
  const away = new TunesmithError("storage_unavailable", "Away.");
  for (const method of ["byDigest", "recordUse"]) vi.spyOn(api.store, method).mockRejectedValue(away);
  api.clock.advance(KEYS_FRESH_MS);
  expect([await api.status(key), await api.status()]).toEqual([200, 401]);
  api.clock.advance(KEYS_OUTAGE_MS);
  expect([await api.status(key), await api.status()]).toEqual([503, 503]);
});

test("each key has a rate of its own, and each protocol its own refusal", async () => {
  const api = await guarded({ overrides: ["limits.requests_per_minute=2"] });
  for (let i = 0; i < 3; i++) expect(await api.status()).toBe(200);
  const [ann, bob] = [await api.create("ann"), await api.create("bob")];
  expect([await api.status(ann.key), await api.status(ann.key)]).toEqual([200, 200]);

  const message = expect.stringContaining("limits.requests_per_minute");
  const refusals = {
    "/v1/runs": { code: "rate_limited", detail: message },
    "/v1/models": { error: { type: "rate_limit_error", message } },
    "/api/v1/healthz": { detail: message },
  };
  for (const [path, body] of Object.entries(refusals)) {
    const headers = { "retry-after": expect.stringMatching(/^[1-9]\d?$/) };
    expect(await api.ask(path, bearer(ann.key))).toMatchObject({ status: 429, headers, body });
  }
  expect([await api.status(bob.key), (await api.ask("/healthz", bearer(ann.key))).status]).toEqual([200, 200]);

  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 60_000 });
  onTestFinished(() => void vi.useRealTimers());
  expect(await api.status(ann.key)).toBe(200);
});

test("an address that guesses is stopped, even when it guesses right, but stored keys still work from it", async () => {
  withEnvironmentKey("sesame");
  const api = await guarded({ overrides: ["limits.wrong_keys_per_minute=2", "server.trusted_proxies=127.0.0.1"] });
  const { key } = await api.create("ann");
  const statuses = [];
  for (const given of [undefined, undefined, "sesame", "wheat", "oats", "barley", "sesame", key]) {
    statuses.push(await api.status(given, { "x-forwarded-for": "192.0.2.1" }));
  }
  expect(statuses).toEqual([401, 401, 200, 401, 401, 429, 429, 200]);
  expect(await api.status("sesame", { "x-forwarded-for": "192.0.2.2" })).toBe(200);
});

test("only a trusted proxy may say where a request came from", async () => {
  withEnvironmentKey("sesame");
  const api = await guarded({ overrides: ["limits.wrong_keys_per_minute=1"] });
  const from = (address) => api.status("wheat", { "x-forwarded-for": address });
  expect([await from("192.0.2.1"), await from("192.0.2.2")]).toEqual([401, 429]);
});

test("a key does not excuse a foreign Host or Origin", async () => {
  const api = await guarded({ overrides: ["server.allowed_hosts=Tune.example, lab.example:8443"] });
  const { key } = await api.create("ann");
  const cases = [
    [{ host: "other.example" }, 403],
    [{ host: "other.example", origin: "http://other.example" }, 403],
    [{ host: "tune.example.other.example" }, 403],
    [{ origin: "http://other.example" }, 403],
    [{ origin: "null" }, 403],
    [{ origin: "http://localhost:1" }, 403],
    [{ host: "tune.example", origin: "https://tune.example:444" }, 403],
    [{ host: "tune.example", origin: "https://tune.example" }, 200],
    [{ origin: "https://tune.example" }, 200],
    [{ host: "lab.example", origin: "https://lab.example:8443" }, 200],
  ];
  for (const [headers, status] of cases) expect([headers, await api.status(key, headers)]).toEqual([headers, status]);
});
