import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { TOKENS } from "../../../src/app/tokens.ts";
import { configFile } from "../../support/chat-providers.ts";
import { mlflowStandIn } from "../../support/mlflow-stand-in.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const ENDLESS = { ...PETS_SFT, epochs: 10_000, save_every: 2 };
const until = (check) => vi.waitFor(check, { timeout: 20_000 });

async function open(mode: string) {
  const mlflow = await mlflowStandIn();
  mlflow.state.mode = mode;
  const timers = new Set<{ ms: number; callback(): void }>();
  const clock = {
    now: Date.now,
    after(ms, callback) {
      const timer = { ms, callback };
      timers.add(timer);
      return () => timers.delete(timer);
    },
  };
  const fire = (ms: number) => {
    for (const timer of [...timers]) if (timer.ms === ms && timers.delete(timer)) timer.callback();
  };
  const trackers = [{ type: "tensorboard" }, { type: "mlflow", base_url: mlflow.url, api_key_env: "TRACKER_KEY" }];
  const api = await serve({
    configFile: configFile({ trackers }, "TRACKER_KEY=sesame"),
    rebind: (container) => container.rebind(TOKENS.clock).toConstantValue(clock),
  });
  await api.upload("pets", PETS_CSV);
  return { api, mlflow, fire };
}

test("a tracker that is down warns once and catches up, and a resume goes to the same copy", async () => {
  const { api, mlflow, fire } = await open("down");
  await api.post("/v1/runs", ENDLESS);
  await api.reached("e001", 2);
  await until(() => {
    fire(15_000);
    expect(mlflow.state.calls).toBeGreaterThan(2);
  });
  mlflow.state.mode = "up";
  await api.post("/v1/runs/e001/cancel");
  await until(() => expect(mlflow.runs[0].status).toBe("KILLED"));
  const taken = (await api.list("e001", "metrics")).length;
  await api.post("/v1/runs/e001/resume");
  await api.reached("e001", taken + 1);
  const { warnings } = (await api.post("/v1/runs/e001/cancel")).body;
  const steps = (await api.list("e001", "metrics")).map(({ step }) => step);
  const { result } = await api.run({ ...PETS_EVAL, limit: 2 });
  await api.close();

  expect(warnings.filter((each) => each.includes("tracker"))).toEqual([expect.stringMatching(/mlflow.*HTTP 503\.$/)]);
  expect(mlflow.state.authorization).toBe("Bearer sesame");
  expect(mlflow.runs).toMatchObject([
    { run_name: "e001", status: "KILLED", params: { batch_size: "8", "columns.input": "animal" } },
    { run_name: "v001", status: "FINISHED" },
  ]);
  expect(mlflow.history("e001", "train_mean_nll").map(([step]) => step)).toEqual(steps);
  expect(mlflow.history("v001", "scores/exact/mean")).toEqual([[0, result.scores.exact.mean]]);
  expect(readdirSync(join(api.dataDir, "artifacts/runs/e001")).join()).toMatch(/tfevents.*tfevents.*metrics\.jsonl/);
});

test("a tracker that hangs holds up neither a run nor, past a limit, the service's closing", async () => {
  const { api, mlflow, fire } = await open("hung");
  expect((await api.run({ ...PETS_SFT, max_steps: 1 })).status).toBe("succeeded");
  await api.post("/v1/runs", ENDLESS);
  await until(() => expect(mlflow.state.calls).toBe(2));
  fire(30_000);
  await until(async () =>
    expect((await api.get("/v1/runs/e002")).warnings.join()).toContain("no answer in 30 seconds"),
  );

  let closed = false;
  void api.close().then(() => (closed = true));
  await until(() => {
    fire(5000);
    expect(closed).toBe(true);
  });
});
