import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { startWorker } from "../../../src/service.ts";
import { gate, interceptAttempts, untimed } from "../../support/attempts.ts";
import { PETS_CSV, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

// It saves nothing along the way, and its course depends on what it has measured.
const SPEC = { ...PETS_SFT, epochs: 4, save_every: 0, test_size: 6, eval_every: 3, early_stopping: { patience: 9 } };

test("training saves the step that it has reached, and the next start repeats none", async () => {
  const logged: number[] = [];
  const held = gate();
  const rebind = interceptAttempts("addMetrics", async (write, metrics) => {
    logged.push(metrics.step);
    if (metrics.step === 3) await held.wait();
    return write();
  });
  const first = await serve({ rebind });
  await first.upload("pets", PETS_CSV);
  await first.post("/v1/runs", SPEC);
  await held.reached;
  const stopped = first.stop();
  expect((await first.call("/readyz")).status).toBe(503);
  held.open();
  await stopped;
  expect(logged.length).toBeLessThan(7);

  const idle = await serve({ dataDir: first.dataDir, resume: false });
  expect((await idle.get("/v1/runs/e001")).status).toBe("queued");
  expect((await idle.list("e001", "checkpoints")).at(-1).step).toBe(logged.length);
  await idle.close();

  const api = await serve({ dataDir: first.dataDir, rebind });
  const resumed = await api.finished("e001");
  expect(logged).toEqual([...Array(12).keys()]);
  await api.run(SPEC);
  expect(resumed).toMatchObject({ status: "succeeded", warnings: [] });
  expect(untimed(await api.list("e001", "metrics"))).toEqual(untimed(await api.list("e002", "metrics")));
  const weights = (id) =>
    readFileSync(join(api.dataDir, "artifacts/runs", id, "checkpoints/final/adapter_model.safetensors"));
  expect(weights("e001").equals(weights("e002"))).toBe(true);
});

/** Resolves once the server has the request, and half of its body. */
async function slowUpload(url: string) {
  const upload = request(`${url}/v1/datasets?name=pets`, { method: "POST", headers: { expect: "100-continue" } });
  upload.flushHeaders();
  await once(upload, "continue");
  upload.write(PETS_CSV.slice(0, 20));
  return upload;
}

test("a request in flight is answered, and an event stream does not hold the stop up", async () => {
  const api = await serve({ worker: false, overrides: ["runs.stop_seconds=3600"] });
  await api.upload("pets", PETS_CSV);
  await api.post("/v1/runs", SPEC);
  await api.events("e001").next();
  const upload = await slowUpload(api.url);
  const stopped = api.stop();
  expect((await api.call("/readyz")).status).toBe(503);
  upload.end(PETS_CSV.slice(20));
  const [response] = await once(upload, "response");
  expect(JSON.parse(await text(response))).toMatchObject({ rows: 24 });
  await stopped;
});

test("runs.stop_seconds bounds the wait", async () => {
  const api = await serve({ overrides: ["runs.stop_seconds=0"] });
  const upload = await slowUpload(api.url);
  const cut = once(upload, "error");
  await api.stop();
  expect(await cut).toMatchObject([{ code: "ECONNRESET" }]);
});

test("a worker on the embedded database is refused with the remedy", async () => {
  await expect(startWorker({})).rejects.toMatchObject({
    code: "invalid_config",
    message: expect.stringContaining("run `tunesmith serve`"),
  });
});
