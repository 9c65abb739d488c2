import { expect, onTestFinished, test } from "vitest";
import { decodeRecords } from "../../src/adapters/trackers/tensorboard-tracker.ts";
import { openArtifacts } from "../../src/app/composition/file-stores.ts";
import { gate, untimed } from "../support/attempts.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../support/pets.ts";
import { teacher } from "../support/teacher.ts";
import { cluster } from "./support/cluster.ts";
import { freshBucket, freshDatabase } from "./support/servers.ts";

async function team(config = {}) {
  const nodes = cluster({ database: await freshDatabase(), bucket: await freshBucket(), config });
  onTestFinished(nodes.close);
  return nodes;
}

test("a run is followed and cancelled from any node, and a command's own server takes no work", async () => {
  const asked = gate();
  const { prompts, overrides } = await teacher(() => asked.wait().then(() => "meow"));
  const nodes = await team();
  const [one, two] = await Promise.all([nodes.api(...overrides), nodes.api(...overrides)]);
  await one.upload("pets", PETS_CSV);
  await one.post("/v1/runs", { ...PETS_EVAL, model: "teacher", concurrency: 1, limit: 3, cache: false });

  const { code, log } = await nodes.command("data", "list");
  expect([code, log.join()]).toEqual([0, expect.stringContaining("No worker is connected")]);
  expect(await two.get("/v1/runs/v001")).toMatchObject({ status: "queued", started_at: null });

  const worker = await nodes.worker(...overrides);
  await asked.reached;
  await two.post("/v1/runs/v001/cancel");
  // The call is never answered and the run writes nothing, so only word from the queue can free the worker.
  await expect.poll(async () => (await fetch(`${worker.url}/metrics`)).text()).toMatch(/^tunesmith_active_runs 0/m);
  expect(prompts).toHaveLength(1);

  asked.open();
  await one.post("/v1/runs/v001/resume");
  expect((await two.finished("v001")).result.counts.scored).toBe(3);
});

test("training outlives a killed, a frozen and a stopped worker, and its files are whole", async () => {
  const nodes = await team({ runs: { lease_seconds: 4 }, trackers: [{ type: "tensorboard" }] });
  const spec = { ...PETS_SFT, epochs: 70, save_every: 10 };
  const [api, killed] = await Promise.all([nodes.api(), nodes.worker()]);
  const steps = async () => (await api.list("e001", "metrics")).length;
  /** Starts a worker, and waits until it has taken steps of its own. */
  async function successor() {
    const before = await steps();
    const worker = await nodes.worker();
    await api.reached("e001", before + 3);
    return worker;
  }
  await api.upload("pets", PETS_CSV);
  await api.post("/v1/runs", spec);

  await api.reached("e001", 12);
  await killed.kill();
  const frozen = await successor();
  void frozen.kill("SIGSTOP");
  const stopped = await successor();
  void frozen.kill("SIGCONT");
  expect(await Promise.all([frozen.kill("SIGTERM"), stopped.kill("SIGTERM")])).toEqual([0, 0]);
  expect((await api.get("/v1/runs/e001")).status).toBe("queued");
  expect((await api.list("e001", "checkpoints")).at(-1).step).toBe(await steps());

  const last = await nodes.worker();
  expect((await api.finished("e001")).status).toBe("succeeded");
  await api.run(spec);
  await last.kill("SIGTERM");
  const metrics = await api.list("e001", "metrics");
  expect(untimed(metrics)).toEqual(untimed(await api.list("e002", "metrics")));

  const artifacts = await openArtifacts(nodes.config(), "");
  const read = async (key: string) => Buffer.from(await artifacts.read(key));
  const weights = async (id: string) =>
    read(`${(await api.list(id, "checkpoints")).at(-1).sampler_path}/adapter_model.safetensors`);
  expect((await weights("e001")).equals(await weights("e002"))).toBe(true);
  expect(String(await read("runs/e001/metrics.jsonl"))).toBe(
    metrics.map((step) => `${JSON.stringify(step)}\n`).join(""),
  );
  const events = [...decodeRecords(await read("runs/e001/events.out.tfevents.0.tunesmith"))];
  expect(events.filter((event) => Buffer.from(event).includes("train_mean_nll"))).toHaveLength(metrics.length);
});
