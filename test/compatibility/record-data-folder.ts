import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Libsql from "libsql";
import { apiAt } from "../support/api.ts";

const ROOT = join(import.meta.dirname, "../..");
const DATABASE = "tunesmith.db";
const SAVE_EVERY = 40;
const STEPS = 80;

const tickets = { dataset: "tickets", columns: { input: "text", target: "team" } };
const generation = { max_tokens: 12, temperature: 0 };
const training = { base_model: "builtin/tiny", lora_rank: 1, batch_size: 2, max_steps: 2, ...tickets };
const sampling = { ...training, group_size: 2, generation: { max_tokens: 4 } };
const scoring = { ...tickets, scorers: ["exact"], limit: 3, generation };
const RUNS = [
  { kind: "sft", ...training, lora_rank: 2, batch_size: 4, epochs: 20, max_steps: 60, learning_rate: 0.02 },
  { kind: "grpo", ...sampling, base_model: "e001-final", lora_rank: 2, rewards: ["contains"] },
  { kind: "dpo", ...training, columns: { input: "text", chosen: "team", rejected: "text" } },
  { kind: "distill", ...sampling, columns: { input: "text" }, teacher: "e001-final" },
  { kind: "eval", model: "e001-final", ...scoring },
  {
    kind: "pipeline",
    source: { dataset: "sums" },
    steps: [{ type: "generate", model: "e001-final", prompt: "{{ question }}", as: "guess", generation }],
    output: "guesses",
  },
  {
    kind: "analysis",
    model: "e001-final",
    prompts: [{ text: "bil", correct: "l", incorrect: "x" }],
    ops: ["logit_diff"],
  },
];

/**
 * Has a built tunesmith do some of everything, kills it in mid-run, and keeps its folder beside what it answered.
 * The folder is named for its version and its last migration.
 */
export async function recordDataFolder(bin: string, parent: string) {
  const project = mkdtempSync(join(tmpdir(), "tunesmith-"));
  const data = join(project, "data");
  const args = [bin, "serve", "--port", "0", "--data-dir", data, "--json", "log.level=error", "engine.threads=1"];
  const child = spawn(process.execPath, args, { cwd: project, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(child, "exit");
  try {
    const [greeting] = await Promise.race([once(child.stdout, "data"), exited]);
    const api = apiAt(JSON.parse(greeting).url);
    const openapi = await api.get("/openapi.json");
    const answers = { ...(await fill(api)), interrupted: await startLongRun(api) };
    child.kill("SIGKILL");
    await exited;

    const name = `${openapi.info.version}-schema-${compact(join(data, DATABASE), answers.interrupted.id)}`;
    rmSync(join(parent, name), { recursive: true, force: true });
    copyStored(data, join(parent, name, "data"), [project, ROOT, join(bin, "../..")]);
    writeFileSync(join(parent, name, "answers.json"), `${JSON.stringify(answers)}\n`);
    return { name, openapi };
  } finally {
    child.kill("SIGKILL");
    rmSync(project, { recursive: true });
  }
}

async function fill(api) {
  const post = async (path, request) => {
    const { status, body } = await api.post(path, request);
    if (status >= 300) throw new Error(`${path}: ${JSON.stringify(body)}`);
    return body;
  };
  const example = (path, rows) =>
    readFileSync(join(ROOT, "examples", path), "utf8")
      .split("\n", rows + 1)
      .join("\n");
  await api.upload("tickets", example("tickets/tickets-train.csv", 12));
  await api.upload("sums", example("grpo/sums-train.csv", 3));
  for (const spec of RUNS) {
    const { status, error } = await api.run(spec);
    if (status !== "succeeded") throw new Error(`The ${spec.kind} run ${status}: ${error?.message}`);
  }
  const board = await post("/v1/leaderboards", { models: ["e001-final", "e002-final"], evals: [scoring] });
  await post("/v1/collections", { name: "notes", embedder: "builtin/hash" });
  await post("/v1/collections/notes/documents", { dataset: "sums", column: "question" });

  const runs = (await api.get("/v1/runs")).data.map(({ id }) => id);
  for (const id of runs) await api.finished(id);
  const paths = [
    ...["/v1/datasets", ...["tickets", "sums", "guesses"].map((name) => `/v1/datasets/${name}/rows`)],
    ...runs.flatMap((id) => ["", "/metrics", "/samples", "/checkpoints"].map((part) => `/v1/runs/${id}${part}`)),
    ...[`/v1/leaderboards/${board.id}`, "/v1/collections/notes", "/v1/collections/notes/documents"],
  ];
  const pages = {};
  for (const path of paths) {
    const { status, body } = await api.call(path);
    if (status !== 200) throw new Error(`${path}: ${body.detail}`);
    pages[path] = body;
  }

  const messages = [{ role: "user", content: pages["/v1/datasets/tickets/rows"].data[0].values.text }];
  const chat = { request: { model: "e001-final", messages, ...generation } };
  chat.reply = (await post("/v1/chat/completions", chat.request)).choices[0].message.content;
  const query = { path: "/v1/collections/notes/query", request: { text: "What is 24 + 11?" } };
  query.ids = (await post(query.path, query.request)).data.map(({ id }) => id);
  return { pages, chat, query };
}

/** Resolves two steps after its first checkpoint. */
async function startLongRun(api) {
  const spec = { kind: "sft", ...training, epochs: 50, max_steps: STEPS, save_every: SAVE_EVERY, learning_rate: 0.02 };
  const { id } = (await api.post("/v1/runs", spec)).body;
  let metrics = [];
  while (metrics.length < SAVE_EVERY + 2) metrics = await api.list(id, "metrics");
  const nextLosses = metrics.slice(SAVE_EVERY, SAVE_EVERY + 2).map((step) => step.train_mean_nll);
  return { id, steps: STEPS, saved: metrics.slice(0, SAVE_EVERY), nextLosses };
}

/** Folds the write-ahead log, which is ten times the size, into the database. Returns its last migration's number. */
function compact(path: string, interrupted: string): string {
  const db = new Libsql(path);
  const { status } = db.prepare("SELECT status FROM runs WHERE id = ?").get(interrupted);
  if (status !== "running") throw new Error("The last run ended before it could be interrupted. Try again.");
  const { name } = db.prepare("SELECT max(name) AS name FROM kysely_migration").get();
  db.exec("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
  db.close();
  return name.slice(0, 3);
}

function copyStored(from: string, to: string, ownPaths: readonly string[]): void {
  const files = readdirSync(from, { recursive: true }).filter((file) => statSync(join(from, file)).isFile());
  for (const file of files.filter((each) => /^(artifacts\/|[^/]+\.db(-wal)?$)/.test(each))) {
    const leaked = ownPaths.find((path) => readFileSync(join(from, file)).includes(path));
    if (leaked) throw new Error(`${file} holds the path ${leaked}.`);
    cpSync(join(from, file), join(to, file));
  }
}
