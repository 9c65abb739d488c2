import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadConfig } from "../../../src/app/config/load-config.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";

test("overrides beat the environment, which beats .env, which beats the file", () => {
  const folder = scratchFolder();
  const file = join(folder, "tunesmith.yaml");
  writeFileSync(
    file,
    "\uFEFFlimits: {upload_bytes: 1, row_bytes: 1, json_bytes: 1, nesting: 1}\r\nmodels: {a: {model: ./a}}",
  );
  writeFileSync(
    join(folder, ".env"),
    ["ROW_BYTES", "JSON_BYTES", "NESTING"].map((key) => `TUNESMITH_LIMITS__${key}=2\r\n`).join(""),
  );
  const env = { TUNESMITH_LIMITS__JSON_BYTES: "3", TUNESMITH_LIMITS__NESTING: "3" };
  const config = loadConfig({ file, env, overrides: ["limits.nesting=4"] });
  expect(config.limits).toEqual({
    upload_bytes: 1,
    row_bytes: 2,
    json_bytes: 3,
    nesting: 4,
    requests_per_minute: 30_000,
    wrong_keys_per_minute: 300,
  });
  expect(config.models.a).toEqual({ provider: "local", model: join(folder, "a") });
});

test.each([
  ["server.prot=1", 'Did you mean "port"?'],
  ["models.a={provider: locl, model: a/b}", 'Did you mean "local"?'],
  ["models.a={model: a/b, model_path: 'tinker://r/weights/1'}", "sampler_weights"],
  ["server.port", "key.subkey=value"],
])("%s is refused", (override, message) => {
  expect(() => loadConfig({ env: {}, overrides: [override] })).toThrow(message);
});

test("providers load without their keys, and only a local model is a folder", () => {
  const folder = scratchFolder();
  const file = join(folder, "tunesmith.yaml");
  writeFileSync(
    file,
    `providers:
  router: { type: openai, base_url: "https://openrouter.ai/api/v1", api_key_env: OPENROUTER_API_KEY }
  cluster: { type: tinker, base_url: "http://gpu-box:8000", api_key_env: TINKER_API_KEY }
models:
  judge: { provider: router, model: some/model, temperature: 0.3 }
  mine: { provider: local, model: ./models/mine }
  served: { provider: router, model: ./weights.gguf }`,
  );
  expect(loadConfig({ file, env: {} }).models).toEqual({
    judge: { provider: "router", model: "some/model", temperature: 0.3 },
    mine: { provider: "local", model: join(folder, "models/mine") },
    served: { provider: "router", model: "./weights.gguf" },
  });
  expect(() => loadConfig({ file, env: {}, overrides: ["models.judge.renderer=qwen3"] })).toThrow("only chats");
});

test("an entry for a run's model keeps its meaning once an export has made a folder of that name", () => {
  const folder = scratchFolder();
  for (const name of ["t001-best", "e5-small"]) mkdirSync(join(folder, name));
  const file = join(folder, "tunesmith.yaml");
  writeFileSync(file, "models: { a: { model: t001-best }, b: { model: ./t001-best }, c: { model: e5-small } }");
  expect(Object.values(loadConfig({ file, env: {} }).models).map(({ model }) => model)).toEqual([
    "t001-best",
    join(folder, "t001-best"),
    join(folder, "e5-small"),
  ]);
});

test("the example config holds the defaults", () => {
  expect(loadConfig({ file: "config/tunesmith.yaml", env: {} })).toEqual(loadConfig({ env: {} }));
});

test("the server's own key loses the line break that a secret file ends in", () => {
  const file = join(scratchFolder(), "tunesmith.yaml");
  writeFileSync(file, "");
  expect(loadConfig({ file, env: { TUNESMITH_API_KEY: "tml-12\r\n" } }).env.TUNESMITH_API_KEY).toBe("tml-12");
});
