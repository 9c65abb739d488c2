import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { MlflowTracker } from "../../../src/adapters/trackers/mlflow-tracker.ts";
import { TensorboardTracker } from "../../../src/adapters/trackers/tensorboard-tracker.ts";
import { trackerContract } from "../../../src/testing/contracts/tracker.ts";
import { configFile } from "../../support/chat-providers.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";
import { canIsolate, LOOPBACK_ONLY } from "../support/loopback.ts";
import { pythonEnv } from "../support/python.ts";

/** mlflow-skinny is the same server without its page and its machine-learning libraries. */
const MLFLOW = [
  "mlflow-skinny==3.18.2",
  "flask",
  "flask-cors",
  "sqlalchemy",
  "alembic",
  "cryptography",
  "huey",
  "aiohttp",
];

let python: string;
let base_url: string;

async function tensorboard(logdir, run, tag, loadFast = true) {
  const script = [join(import.meta.dirname, "tensorboard_scalars.py"), logdir, String(loadFast), run, tag];
  return JSON.parse((await promisify(execFile)("unshare", [...LOOPBACK_ONLY, python, ...script])).stdout);
}

async function mlflow(path, body?) {
  const init = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  return (await fetch(`${base_url}/api/2.0/mlflow/${path}`, init)).json();
}

async function onlyRun(experimentName, runName) {
  const { experiment } = await mlflow(`experiments/get-by-name?experiment_name=${experimentName}`);
  const filter = `attributes.run_name = '${runName}'`;
  const { runs } = await mlflow("runs/search", { experiment_ids: [experiment.experiment_id], filter });
  expect(runs).toHaveLength(1);
  return runs[0];
}

async function history({ info }, key) {
  const { metrics } = await mlflow(`metrics/get-history?run_id=${info.run_id}&metric_key=${key}&max_results=1000`);
  return metrics.map(({ step, value }) => [step, value]).sort(([a], [b]) => a - b);
}

/** The server has a network of its own, so it is reached through a socket file, relayed to our loopback. */
async function startMlflow() {
  const cwd = mkdtempSync(join(tmpdir(), "tunesmith-mlflow-"));
  const socket = join(cwd, "socket");
  const options = ["--backend-store-uri", "sqlite:///mlflow.db", "--workers", "1", "--uvicorn-opts", `--uds ${socket}`];
  const env = { ...process.env, MLFLOW_DISABLE_TELEMETRY: "true", MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false" };
  const command = [...LOOPBACK_ONLY, python, "-m", "mlflow", "server", ...options];
  const server = spawn("unshare", command, { cwd, env, stdio: ["ignore", "ignore", "inherit"], detached: true });
  const exited = once(server, "exit");
  const relay = createServer((client) => pipeline(client, connect(socket), client, () => {})).listen(0, "127.0.0.1");
  await once(relay, "listening");
  base_url = `http://127.0.0.1:${relay.address().port}`;
  const stop = async () => {
    relay.close();
    if (server.exitCode === null) process.kill(-server.pid, "SIGKILL");
    await exited;
    rmSync(cwd, { recursive: true });
  };
  const healthy = vi.waitFor(() => fetch(`${base_url}/health`), { timeout: 300_000, interval: 500 });
  await Promise.race([healthy, exited.then(() => Promise.reject(new Error("MLflow did not start.")))]).catch(
    async (error) => {
      await stop();
      throw error;
    },
  );
  return stop;
}

describe.skipIf(!canIsolate())("real trackers, which need Linux's network namespaces", () => {
  beforeAll(async () => {
    python = (await pythonEnv("trackers", ["tensorboard==2.22.0", ...MLFLOW])).executable;
    return startMlflow();
  });

  describe.each([true, false])("TensorBoard with --load_fast %s", (loadFast) => {
    trackerContract(() => {
      const root = scratchFolder();
      return {
        tracker: new TensorboardTracker(root),
        read: (id) => tensorboard(join(root, "runs"), id, "loss", loadFast),
      };
    });
  });

  describe("MLflow", () => {
    const open = () => {
      const experiment = randomUUID();
      const read = async (id) => history(await onlyRun(experiment, id), "loss");
      return { tracker: new MlflowTracker({ base_url, experiment }, {}), read, experiment };
    };
    trackerContract(open, { forgets: false });

    test("takes names and values that it would refuse as they are", async () => {
      const { tracker, experiment } = open();
      const spec = { note: "é".repeat(7000), vars: { "a (b)": 1 } };
      const tracked = await tracker.open({ id: "e001", kind: "sft", spec, created_at: "now" }, 0);
      await tracked.log([{ step: 0, "pass@1": 1, "/../größe/": 2 }]);
      const { data } = await onlyRun(experiment, "e001");
      expect(data.metrics.map(({ key }) => key).sort()).toEqual(["_/_/größe/_", "pass_1"]);
      expect(data.params).toHaveLength(2);
    });
  });

  test("both show a run that was cancelled and resumed, and its eval", async () => {
    const api = await serve({
      configFile: configFile({ trackers: [{ type: "tensorboard" }, { type: "mlflow", base_url }] }),
    });
    await api.upload("pets", PETS_CSV);
    await api.post("/v1/runs", { ...PETS_SFT, epochs: 10, save_every: 4 });
    await api.reached("e001", 5);
    expect((await api.post("/v1/runs/e001/cancel")).status).toBe(200);
    await api.post("/v1/runs/e001/resume");
    expect((await api.finished("e001")).warnings.join()).not.toContain("tracker");
    const { mean } = (await api.run({ ...PETS_EVAL, model: "e001-final" })).result.scores.exact;
    const losses = (await api.list("e001", "metrics")).map((each) => [
      each.step,
      expect.closeTo(each.train_mean_nll, 5),
    ]);
    expect(losses).toHaveLength(30);

    for (const id of ["e001", "v001"]) {
      const finished = async () => expect((await onlyRun("tunesmith", id)).info.status).toBe("FINISHED");
      await vi.waitFor(finished, { timeout: 60_000, interval: 500 });
    }
    const training = await onlyRun("tunesmith", "e001");
    expect(training.data.params).toContainEqual({ key: "base_model", value: "builtin/tiny" });
    expect(await history(training, "train_mean_nll")).toEqual(losses);
    expect(await history(await onlyRun("tunesmith", "v001"), "scores/exact/mean")).toEqual([[0, mean]]);

    const logdir = join(api.dataDir, "artifacts/runs");
    expect(await tensorboard(logdir, "e001", "train_mean_nll")).toEqual(losses);
    expect(await tensorboard(logdir, "v001", "scores/exact/mean")).toEqual([[0, expect.closeTo(mean, 5)]]);
  });
});
