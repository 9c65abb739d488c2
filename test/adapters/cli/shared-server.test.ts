import { execFile, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createServer } from "node:net";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { folderOwner } from "../../../src/app/composition/data-folder.ts";
import { attachToServer } from "../../../src/lifecycle/private-server/attach.ts";
import { startPrivateServer } from "../../../src/lifecycle/private-server/server.ts";
import { apiAt } from "../../support/api.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";
import { project } from "./run-cli.ts";

const FILES = {
  "pets.csv": PETS_CSV,
  "eval.yaml": JSON.stringify({ ...PETS_EVAL, dataset: "./pets.csv", limit: 2 }),
  "train.yaml": JSON.stringify({ ...PETS_SFT, dataset: "./pets.csv", epochs: 100_000 }),
};

test("eight commands that start together all finish, and the last frees the data folder", async () => {
  const { path, run } = project(FILES);
  const commands = [
    ["data", "list"],
    ["eval", "run", path("eval.yaml")],
    ["data", "add", path("pets.csv")],
    ["train", "list"],
  ];
  const results = await Promise.all([...commands, ...commands].map((args) => run(...args)));
  expect(results).toMatchObject(Array(8).fill({ code: 0 }));
  expect(folderOwner(path("data"))).toBeUndefined();
});

test("a command that starts as the server closes gets another", async () => {
  const { path, run } = project();
  const command = { start: startPrivateServer, signal: new AbortController().signal, onLongWait: () => {} };
  const first = await attachToServer({ dataDir: path("data") }, command);
  const [, second] = await Promise.all([first.detach(), run("data", "list")]);
  expect(second.code).toBe(0);
});

test("the server outlives the command that started it, even if that is killed", async () => {
  const { path, start, json } = project(FILES);
  const args = ["train", "run", path("train.yaml"), "--data-dir", path("data")];
  const starter = spawn(process.execPath, ["--import", "tsx", "src/main.ts", ...args]);
  onTestFinished(() => void starter.kill("SIGKILL"));
  await new Promise((resolve) => starter.stderr.on("data", (chunk) => /Started e001/.test(chunk) && resolve()));
  const other = start("eval", "run", path("eval.yaml"));
  await other.shows(/Started v001/);

  starter.kill("SIGKILL");
  await once(starter, "close");
  expect(await json("train", "cancel", "e001")).toMatchObject({ status: "cancelled" });
  expect(await other.finished).toMatchObject({ code: 0 });
  expect(folderOwner(path("data"))).toBeUndefined();
});

test("a private server shows what a project's code prints, and exits although that code leaves a connection open", async () => {
  const listener = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void listener.close());
  await once(listener, "listening");
  const serverExited = once(listener, "connection").then(([socket]) => once(socket.resume(), "close"));
  const module = `import { connect } from "node:net";
    connect(${listener.address().port}, "127.0.0.1");
    console.log("Loading the eval.");
    export default { data: "rows.jsonl", columns: { input: "q", target: "a" }, generation: { max_tokens: 1 } };`;
  const { path } = project({
    "tunesmith.yaml": "{}",
    "evals/tick.mjs": module,
    "evals/rows.jsonl": '{"q": "Hi", "a": "Yes"}',
  });
  const args = [
    "eval",
    "tick",
    "--model",
    "builtin/tiny",
    "--data-dir",
    path("data"),
    "--config",
    path("tunesmith.yaml"),
  ];
  const { stderr } = await promisify(execFile)(process.execPath, ["--import", "tsx", "src/main.ts", ...args]);
  expect(stderr).toContain("Loading the eval.");
  await serverExited;
});

test("a private server saves a training run before it stops", async () => {
  const { path } = project();
  const stopped = new EventEmitter();
  const server = await startPrivateServer({ dataDir: path("data") }, () => stopped.emit("stopped"));
  const api = apiAt(server.url);
  await api.upload(PETS_SFT.dataset, PETS_CSV);
  await api.post("/v1/runs", { ...PETS_SFT, epochs: 100_000, save_every: 0 });
  await api.reached("e001", 3);
  server.release();
  await once(stopped, "stopped");
  const again = await serve({ dataDir: path("data"), resume: false });
  expect(await again.list("e001", "checkpoints")).toMatchObject([{ recovery: true }]);
});
