import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { READ_ONLY } from "../../src/adapters/http/guards/route-access.ts";
import { TOKENS } from "../../src/app/tokens.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../support/pets.ts";
import { scratchFolder } from "../support/scratch-folder.ts";
import { serve } from "../support/service.ts";

/** Written out here, so that opening another route takes a change to this test. */
const OPEN = /^\/(|healthz|readyz|openapi\.json|docs(\/.*)?|web\/.*|api\/v1\/downloads\/.*)$/;

/** The service, and every route that its Fastify was given, whether the OpenAPI document lists it or not. */
async function served() {
  const routes = [];
  let [server, container] = [];
  const onMade = ({ fastify }) => {
    server = fastify;
    fastify.addHook("onRoute", ({ method, url }) => void routes.push(...[method].flat().map((each) => [each, url])));
  };
  subscribe("fastify.initialization", onMade);
  const rebind = (made) => {
    container = made;
  };
  const configFile = join(
    scratchFolder({ "project/tunesmith.yaml": "", "x.md": "Outside." }),
    "project/tunesmith.yaml",
  );
  const api = await serve({ configFile, overrides: ["limits.wrong_keys_per_minute=1000"], rebind }).finally(() =>
    unsubscribe("fastify.initialization", onMade),
  );
  expect(routes.length).toBeGreaterThan(150);
  const call = (method, url, key, payload = method === "GET" || method === "HEAD" ? undefined : {}) =>
    server.inject({ method, url, payload, headers: key ? { authorization: `Bearer ${key}` } : {} });
  return { api, container, routes, call };
}

const filled = (pattern, value) => pattern.replace(/:\w+|\*/g, value);

test("no route but the public ones answers without a key, or to a wrong or revoked one", async () => {
  const { api, routes, call } = await served();
  const { key: full } = (await api.post("/v1/keys", { name: "ann" })).body;
  const revoked = (await call("POST", "/v1/keys", full, { name: "bob" })).json();
  await call("POST", `/v1/keys/${revoked.id}/revoke`, full);

  for (const [method, pattern] of [...routes, ["GET", "/nowhere"], ["POST", "/api/v1/nowhere"]]) {
    for (const key of [undefined, `tml-${"0".repeat(64)}`, revoked.key]) {
      const { statusCode } = await call(method, filled(pattern, "1"), key);
      expect([method, pattern, statusCode === 401]).toEqual([method, pattern, !OPEN.test(pattern)]);
    }
  }
});

test("a read-only key is refused on every route but those listed, which change nothing and use no model", async () => {
  const { api, container, routes, call } = await served();
  await api.upload("pets", PETS_CSV);
  await api.run({ ...PETS_SFT, max_steps: 1 });
  const board = {
    models: ["builtin/tiny", "e001-final"],
    evals: [{ ...PETS_EVAL, kind: undefined, model: undefined }],
  };
  board.evals[0].limit = 2;
  for (const { run } of (await api.post("/v1/leaderboards", board)).body.cells) await api.finished(run);
  const { key } = (await api.post("/v1/keys", { name: "wall", access: "read" })).body;
  expect((await call("GET", "/v1/keys/current", key)).json()).toMatchObject({ access: "read", key: { name: "wall" } });

  const files = () =>
    readdirSync(api.dataDir, { recursive: true })
      .filter((name) => !/-shm$|^vectors\.db/.test(name))
      .map((name) => [name, statSync(join(api.dataDir, name)).mtimeMs]);
  const before = files();
  const spies = [container.get(TOKENS.hub), container.get(TOKENS.backends).get("local")].flatMap((port) =>
    Object.getOwnPropertyNames(Object.getPrototypeOf(port))
      .filter((name) => name !== "constructor" && typeof port[name] === "function")
      .map((name) => vi.spyOn(port, name)),
  );
  const queries = ["", "?baseline=v001&candidate=v002", "?name=pets&type=dataset", "?by=animal"];
  const answered = new Set();
  for (const [method, pattern] of routes.filter(([, each]) => !OPEN.test(each))) {
    const route = `${method.replace("HEAD", "GET")} ${pattern}`;
    const urls = ["e001", "v001", "b001", "pets"].map((id) => filled(pattern, id));
    const tried = method === "GET" ? new Set([...urls, ...queries.map((query) => urls[1] + query)]) : [urls[0]];
    for (const url of tried) {
      const { statusCode } = await call(method, url, key);
      expect([route, statusCode === 403]).toEqual([route, !READ_ONLY.has(route)]);
      if (statusCode === 200) answered.add(route);
    }
  }
  expect((await call("GET", "/v1/lineage?name=e001-final", key)).statusCode).toBe(403);
  expect(answered.size).toBeGreaterThan(30);
  expect(files()).toEqual(before);
  expect(spies.filter((spy) => spy.mock.calls.length > 0).map((spy) => spy.getMockName())).toEqual([]);
  expect(routes.map((route) => route.join(" "))).toEqual(expect.arrayContaining([...READ_ONLY]));
});

test("a chat-only key is refused on every route but those of models and stored chats", async () => {
  const { api, routes, call } = await served();
  const { key } = (await api.post("/v1/keys", { name: "app", access: "chat" })).body;
  const allowed =
    /^\/v1\/(keys\/current|chats(\/:id)?|embeddings|completions|(models|chat\/completions|responses)(\/.*)?)$/;
  for (const [method, pattern] of routes.filter(([, each]) => !OPEN.test(each))) {
    const { statusCode } = await call(method, filled(pattern, "1"), key);
    expect([method, pattern, statusCode === 403]).toEqual([method, pattern, !allowed.test(pattern)]);
  }
});

test("a name that climbs out of a folder is refused, in a path, a query or a body", async () => {
  const { api, routes, call } = await served();
  await api.upload("pets", PETS_CSV);
  for (const [method, pattern] of routes.filter(([, each]) => /[:*]/.test(each))) {
    for (const name of ["../x", "x/../../y", "..\\x", "x\0"]) {
      const { statusCode } = await call(method, filled(pattern, encodeURIComponent(name)));
      expect([method, pattern, name, statusCode]).toEqual([method, pattern, name, 400]);
    }
  }

  const name = "../x";
  const messages = [{ role: "user", content: "Hi" }];
  const source = { dataset: "pets" };
  const steps = [{ type: "generate", model: "builtin/tiny", prompt: "Hi", as: "reply" }];
  const queried = ["export?model", "lineage?name", "prompts/build?name", "prompts/diff?to=a@dev&from"];
  const posted = [
    [`/v1/datasets?name=${name}`, PETS_CSV],
    ["/v1/datasets/import", { name, id: "a/b" }],
    ["/v1/datasets/import", { name: "x", id: name }],
    ["/v1/datasets/derive", { name, sources: [source] }],
    ["/v1/collections", { name, embedder: "x" }],
    ["/v1/collections", { name: "x", embedder: name }],
    ["/v1/keys", { name }],
    ["/v1/render", { model: name, messages }],
    ["/v1/chat/completions", { model: name, messages }],
    ["/v1/embeddings", { model: name, input: "Hi" }],
    ["/v1/runs", { ...PETS_SFT, base_model: name }],
    ["/v1/runs", { ...PETS_SFT, dataset: name }],
    ["/v1/runs", { ...PETS_EVAL, prompt: `${name}@dev` }],
    ["/v1/runs", { kind: "eval", model: "builtin/tiny", eval: name }],
    ["/v1/runs", { kind: "pipeline", name }],
    ["/v1/runs", { kind: "pipeline", source, steps, output: name }],
    ["/v1/runs", { kind: "pipeline", source: { documents: [`${name}.md`] }, steps, output: "x" }],
    ["/v1/leaderboards", { models: [name], evals: [name] }],
  ];
  for (const [url, body] of [...queried.map((each) => [`/v1/${each}=${name}`]), ...posted]) {
    const answer = await call(body ? "POST" : "GET", url, undefined, body);
    expect([400, 404, 422], `${url} ${JSON.stringify(body)}`).toContain(answer.statusCode);
    expect(answer.body).not.toMatch(/unknown key|is required/);
  }
});
