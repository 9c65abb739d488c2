import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { folderOwner } from "../../../src/app/composition/data-folder.ts";
import { attachToServer } from "../../../src/lifecycle/private-server/attach.ts";
import { startPrivateServer } from "../../../src/lifecycle/private-server/server.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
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
