import { expect, test } from "vitest";
import { TOKENS } from "../../../src/app/tokens.ts";
import { configFile, fakeProvider } from "../../support/chat-providers.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const EVAL = { ...PETS_EVAL, model: "vet" };
const PRICE = { input: 1, output: 5 };
const HI = [{ role: "user", content: "Hi" }];

/** Right about cats and dogs, which are half of the rows. */
const sound = (body) => (/"cat"/.test(JSON.stringify(body)) ? "meow" : "woof");

async function clinic({ type = "openai", answer = sound, entry = {}, provider = {}, dotEnv = "" } = {}) {
  const { settings, requests } = await fakeProvider(type, answer);
  const config = {
    calls: { retry: { attempts: 1 } },
    providers: { far: { ...settings, ...provider } },
    models: { vet: { provider: "far", model: "big", ...entry } },
  };
  const api = await serve({ configFile: configFile(config, dotEnv) });
  await api.upload("pets", PETS_CSV);
  return { ...api, requests };
}

test.each(["openai", "anthropic", "gemini"])("one eval spec runs on %s with only the config changed", async (type) => {
  const api = await clinic({ type, entry: { price: PRICE } });
  const { id, result, error } = await api.run(EVAL);
  expect(error).toBeNull();
  expect(result.scores.exact).toMatchObject({ mean: 0.5, n: 24 });
  expect(result.usage).toMatchObject({ input_tokens: 240, output_tokens: 48, cost: 0.00048, cached: 0 });
  expect((await api.list(id, "samples"))[0]).toMatchObject({ cost: 0.00002, latency_ms: expect.any(Number) });
  expect((await api.get(`/v1/usage?run_id=${id}`)).data).toMatchObject([{ model: "vet", calls: 24, cost: 0.00048 }]);
});

test("with cache: true, a reply is reused for the same row and repeat, and only then", async () => {
  const api = await clinic();
  expect((await api.run(EVAL)).result.usage.cost).toBeNull();
  expect(api.requests).toHaveLength(24);
  expect((await api.run({ ...EVAL, cache: true })).result.usage).toMatchObject({ cached: 24, cost: 0 });
  expect((await api.run({ ...EVAL, repeats: 2, cache: true })).result.usage.cached).toBe(24);
  expect(api.requests).toHaveLength(48);
  expect((await api.run({ ...EVAL, cache: false })).result.usage.cached).toBe(0);
  expect((await api.run({ ...EVAL, model: "far:small", cache: true })).result.usage.cached).toBe(0);
  expect(api.requests.at(-1).model).toBe("small");
});

test("a spec's settings win over an entry's, and the stored spec can be sent again", async () => {
  const api = await clinic({ entry: { system_prompt: "Be brief.", temperature: 0.3, max_tokens: 99 } });
  const { spec } = await api.run({ ...EVAL, limit: 1 });
  expect(spec.generation).toEqual({ max_tokens: 8, temperature: 0.3 });
  expect(api.requests[0]).toMatchObject({ max_tokens: 8, temperature: 0.3 });
  expect(api.requests[0].messages[0]).toEqual({ role: "system", content: "Be brief." });

  await api.run({ ...spec, system_prompt: "Bark.", generation: { temperature: 0 } });
  expect(api.requests[1]).toMatchObject({ max_tokens: 99, temperature: 0, messages: [{ content: "Bark." }, {}] });
  await api.run({ ...EVAL, limit: 1, model: "far:big" });
  expect(api.requests[2]).not.toHaveProperty("temperature");
});

test("a failed call is a failed sample", async () => {
  const api = await clinic({ answer: (body) => ({ cow: 500, bee: 400 })[body.messages[0].content] ?? sound(body) });
  await api.upload("pets", `animal,sound\ncow,moo\nbee,buzz\n${"cat,meow\n".repeat(38)}`);
  const { result } = await api.run(EVAL);
  expect(result).toMatchObject({ scores: { exact: { mean: 1, n: 38 } }, counts: { failed: 2 } });
});

test("a provider that is down ends the run before every row has waited for it", async () => {
  const api = await clinic({ answer: () => 503 });
  const { error } = await api.run({ ...EVAL, concurrency: 1 });
  expect(error.message).toMatch(/20 calls in a row/);
  expect(api.requests).toHaveLength(20);
});

test("a 401 ends the run at once, naming the variable and not the key", async () => {
  const api = await clinic({ answer: () => 401, provider: { api_key_env: "FAR_KEY" }, dotEnv: "FAR_KEY=sk-hush" });
  const run = await api.run({ ...EVAL, concurrency: 1 });
  expect(run).toMatchObject({ status: "failed", error: { message: expect.stringContaining("FAR_KEY") } });
  expect(JSON.stringify(run)).not.toContain("sk-hush");
  expect(api.requests).toHaveLength(1);
});

test("a missing key matters only once its provider is used", async () => {
  const api = await clinic({ provider: { api_key_env: "FAR_KEY" } });
  expect((await api.get("/v1/models")).data.map(({ id }) => id)).toEqual(["vet", "builtin/tiny"]);
  expect((await api.run(EVAL)).error.message).toMatch(/Set FAR_KEY/);
  expect(api.requests).toEqual([]);
});

test("max_cost stops a run short of it, and needs a price", async () => {
  const api = await clinic({ entry: { price: PRICE } });
  const { id, error } = await api.run({ ...EVAL, max_cost: 0.0004 });
  expect(error.code).toBe("budget_exceeded");
  const [{ cost }] = (await api.get(`/v1/usage?run_id=${id}`)).data;
  expect(cost).toBeGreaterThan(0);
  expect(cost).toBeLessThanOrEqual(0.0004);
  await expect(api.run({ ...EVAL, model: "far:big", max_cost: 1 })).rejects.toThrow(/price of far:big is unknown/);
});

test("a chat-only model is refused wherever tokens are needed", async () => {
  const api = await clinic();
  const refusals = [
    await api.post("/v1/runs", { ...PETS_SFT, base_model: "vet" }),
    await api.post("/v1/render", { model: "far:big", messages: HI }),
    await api.call("/v1/export?model=vet"),
  ];
  for (const { status, body } of refusals)
    expect([status, body.detail]).toEqual([422, expect.stringMatching(/only for chat/)]);
  await expect(api.run({ ...EVAL, renderer: "qwen3" })).rejects.toThrow(/renderer: .*Leave this key out/);
});

test.each(["far:../files", "far:--help", "local:./models", "near:big"])("%s names no model", async (model) => {
  const api = await clinic();
  expect((await api.post("/v1/runs", { ...EVAL, model })).body.code).toBe("unknown_model");
});

test("a provider's model is served, never from the cache, and its failure is not the client's 401", async () => {
  const answers = ["one", "two", 401];
  const api = await clinic({ answer: () => answers.shift() });
  const ask = () => api.post("/v1/chat/completions", { model: "far:llama3:8b", messages: HI, seed: 1 });
  expect((await ask()).body.choices[0].message.content).toBe("one");
  expect((await ask()).body.choices[0].message.content).toBe("two");
  expect(await ask()).toMatchObject({ status: 502, body: { error: { code: "provider_failed" } } });
  expect(api.requests[0].model).toBe("llama3:8b");
});

test("an entry's model_path is the checkpoint that is sampled", async () => {
  const model_path = "tinker://run/sampler_weights/final";
  const opened = [];
  const backend = {
    describe: async () => ({}),
    openSampler: async (request) => {
      opened.push(request);
      return { sample: async () => [{ tokens: [258], stopReason: "stop" }], close: async () => {} };
    },
  };
  const api = await serve({
    configFile: configFile({
      providers: { cluster: { type: "tinker", base_url: "http://127.0.0.1:1" } },
      models: { tuned: { provider: "cluster", model: "builtin/tiny", model_path } },
    }),
    rebind: (container) => container.rebind(TOKENS.backends).toConstantValue(new Map([["cluster", backend]])),
  });
  const { body } = await api.post("/v1/chat/completions", { model: "tuned", messages: HI });
  expect(opened).toMatchObject([{ model: { source: "builtin/tiny" }, samplerPath: model_path }]);
  expect(body.usage).not.toHaveProperty("cost");
});

test("one of Tinker's variants of a model is asked for by its whole id, however it is named", async () => {
  const id = "builtin/tiny:peft:262144";
  const path = "tinker://run:train:0/sampler_weights/final";
  const opened = [];
  const backend = {
    describe: async () => ({}),
    openSampler: async ({ model, samplerPath }) => {
      opened.push([model.source, samplerPath]);
      return { sample: async () => [{ tokens: [258], stopReason: "stop" }], close: async () => {} };
    },
  };
  const api = await serve({
    configFile: configFile({
      providers: { cluster: { type: "tinker", base_url: "http://127.0.0.1:1" } },
      models: { long: { provider: "cluster", model: "builtin/tiny:peft:131072" } },
    }),
    rebind: (container) => container.rebind(TOKENS.backends).toConstantValue(new Map([["cluster", backend]])),
  });
  const ask = (model) => api.post("/v1/chat/completions", { model, messages: HI });

  for (const model of [`cluster:${id}`, "long", `${id}::${path}`]) expect((await ask(model)).status).toBe(200);

  expect(opened).toEqual([
    [id, undefined],
    ["builtin/tiny:peft:131072", undefined],
    [id, path],
  ]);
  await api.upload("pets", PETS_CSV);
  const { spec, status } = await api.run({ ...PETS_EVAL, model: id, backend: "cluster", limit: 1 });
  expect({ spec, status }).toMatchObject({ spec: { model: id, backend: "cluster" }, status: "succeeded" });
  // Here it would quietly be the plain model.
  expect((await ask(id)).body.error.message).toContain("only a Tinker server has");
});
