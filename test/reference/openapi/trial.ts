// Seeds a service, and runs schemathesis against it. schemathesis.test.ts starts this in a network namespace.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startService } from "../../../src/service.ts";
import { apiAt } from "../../support/api.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";

const CHECKS = [
  "not_a_server_error",
  "status_code_conformance",
  "content_type_conformance",
  "response_headers_conformance",
  "response_schema_conformance",
  "ignored_auth",
];

const [python, folder, ...more] = process.argv.slice(2);
mkdirSync(join(folder, "prompts"));
writeFileSync(join(folder, "prompts/persona.md"), "Be brief.");
writeFileSync(join(folder, "tunesmith.yaml"), "");
const options = {
  dataDir: join(folder, "data"),
  configFile: join(folder, "tunesmith.yaml"),
  overrides: ["log.level=error", "engine.threads=1", "limits.wrong_keys_per_minute=100000"],
  port: 0,
  resume: true,
};

/** With PostgreSQL they are kept in Chroma, and there is none here. */
const hasCollections = process.env.TUNESMITH_DATABASE__TYPE !== "postgres";

async function seed({ upload, post, run, finished }) {
  await upload("pets", PETS_CSV);
  const { dataset, columns, generation } = PETS_EVAL;
  const board = { models: ["builtin/tiny", "e001-final"], evals: [{ dataset, columns, generation, limit: 4 }] };
  const steps = [{ type: "sample", count: 4 }];
  const prompts = [{ text: "a", correct: "b", incorrect: "c" }];
  for (const spec of [
    { ...PETS_SFT, max_steps: 2 },
    { ...PETS_SFT, kind: "grpo", max_steps: 1, batch_size: 2, rewards: ["contains"], group_size: 2, generation },
    { kind: "pipeline", source: { dataset }, steps, output: "few" },
    { kind: "analysis", model: "builtin/tiny", prompts, ops: ["logit_diff"] },
  ]) {
    const { status, error } = await run(spec);
    if (status !== "succeeded") throw new Error(error.message);
  }
  for (const [path, body] of [
    ["/v1/leaderboards", board],
    ["/v1/collections", { name: "notes", embedder: "builtin/hash" }],
    ["/v1/collections/notes/documents", { dataset, column: "animal" }],
    ["/v1/prompts/persona/releases", { version: "v1" }],
  ]) {
    if (!hasCollections && path.startsWith("/v1/collections")) continue;
    const answer = await post(path, body);
    if (answer.status >= 300) throw new Error(answer.body.detail);
    for (const cell of answer.body.cells ?? []) await finished(cell.run);
  }
}

const seeding = await startService(options);
await seed(apiAt(seeding.url));
const chat = { model: "builtin/tiny", store: true, max_tokens: 2, max_output_tokens: 2 };
const stored = await Promise.all([
  apiAt(seeding.url).post("/v1/chat/completions", { ...chat, messages: [{ role: "user", content: "Hi" }] }),
  ...["Hi", "Ho"].map((input) => apiAt(seeding.url).post("/v1/responses", { ...chat, input })),
]);
await seeding.close();

// Without a worker, since a generated spec may ask for any amount of work.
const { url, key, close } = await startService({ ...options, worker: false });
const env = {
  ...process.env,
  TUNESMITH_API_KEY: key,
  STORED_CHATS: stored.map(({ body }) => body.id).join(" "),
  SCHEMATHESIS_HOOKS: join(import.meta.dirname, "hooks.py"),
  PYTHONDONTWRITEBYTECODE: "1",
};
await apiAt(url).post("/v1/keys", { name: "spare" });

/** Deleting comes last, or the rest would find no data. */
for (const selection of [["--exclude-method=DELETE"], ["--include-method=DELETE"]]) {
  const args = ["run", `${url}/openapi.json`, `--header=Authorization: Bearer ${key}`, `--checks=${CHECKS}`];
  const settings = ["--seed=1", "--max-examples=50", "--suppress-health-check=all", "--request-timeout=120"];
  if (!hasCollections) selection.push("--exclude-path-regex=^/v1/collections");
  const command = ["-m", "schemathesis.cli", ...args, ...selection, ...settings, "--no-color", ...more];
  const [code] = await once(spawn(python, command, { cwd: folder, env, stdio: "inherit" }), "exit");
  process.exitCode ||= code ?? 1;
}
await close();
