import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { RunWorker } from "../../../src/app/runs/run-worker.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { TunesmithError } from "../../../src/domain/errors.ts";
import { gate, interceptAttempts, untimed } from "../../support/attempts.ts";
import { PETS_CSV, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const SFT = { ...PETS_SFT, epochs: 2, save_every: 2 };
const ANALYSIS = {
  kind: "analysis",
  model: "builtin/tiny",
  prompts: [{ text: "1 + 1 = ", target: "2" }],
  ops: ["loss"],
};
const PIPELINE = { kind: "pipeline", source: { dataset: "pets" }, steps: [{ type: "deduplicate" }], output: "out" };

const lines = (file: Buffer) =>
  String(file)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

/**
 * Two workers take one run. The first is frozen as it is about to write the file that `freezesAt` matches, and thaws
 * when the second has finished the run. Whatever it then writes, besides the lists, is spoilt so as to show.
 */
async function takeOver(spec: object, freezesAt: (key: string, content: unknown) => boolean) {
  const frozen = gate();
  let [hasFrozen, hasThawed] = [false, false];
  let handle: (id: string) => Promise<void>;
  const api = await serve({
    worker: false,
    rebind(container) {
      Object.assign(container.get(TOKENS.queue), { isShared: true });
      container.rebind(TOKENS.jsonlTracker).toConstantValue(undefined);
      const artifacts = container.get(TOKENS.artifacts);
      const write = artifacts.write.bind(artifacts);
      artifacts.write = async (key, content) => {
        if (!hasFrozen && freezesAt(key, content)) {
          hasFrozen = true;
          await frozen.wait();
        }
        return write(key, hasThawed && !key.endsWith(".jsonl") ? '{"summary": "late"}' : content);
      };
      handle = (id) => container.get(RunWorker).handle(id, new AbortController().signal, new AbortController().signal);
    },
  });
  await api.upload("pets", PETS_CSV);
  const { id } = (await api.post("/v1/runs", spec)).body;
  const presumedDead = handle(id);
  await frozen.reached;
  await handle(id);
  const finished = await api.get(`/v1/runs/${id}`);
  expect(finished.status).toBe("succeeded");
  const thaw = async () => {
    hasThawed = true;
    frozen.open();
    await presumedDead;
    expect(await api.get(`/v1/runs/${id}`)).toEqual(finished);
  };
  return { api, thaw, file: (key: string) => readFileSync(join(api.dataDir, "artifacts", key)) };
}

test("a worker presumed dead cannot change its successor's weights", async () => {
  const { api, thaw, file } = await takeOver(SFT, (key) => key.includes("checkpoints/final/"));
  const checkpoints = await api.list("e001", "checkpoints");
  const contents = () =>
    checkpoints.flatMap(({ state_path: folder }) =>
      readdirSync(join(api.dataDir, "artifacts", folder)).map((name) => file(`${folder}/${name}`).toString("base64")),
    );
  const before = contents();
  await thaw();
  expect(String(file("runs/e001/checkpoints/final/adapter_model.safetensors"))).toContain("late");
  expect(checkpoints.at(-1).state_path).toBe("runs/e001/checkpoints/final-attempt-2");
  expect(contents()).toEqual(before);
  expect(await api.list("e001", "checkpoints")).toEqual(checkpoints);
});

test("nor leave old lists of checkpoints and metrics", async () => {
  const { api, thaw, file } = await takeOver(
    SFT,
    (key, content) => key.endsWith("checkpoints.jsonl") && content !== "",
  );
  await thaw();
  expect(lines(file("runs/e001/checkpoints.jsonl"))).toEqual(await api.list("e001", "checkpoints"));
  expect(lines(file("runs/e001/metrics.jsonl"))).toEqual(await api.list("e001", "metrics"));
  expect(await api.list("e001", "metrics")).toHaveLength(6);
});

test("nor change an analysis", async () => {
  const { api, thaw, file } = await takeOver(ANALYSIS, (key) => key.endsWith("tensors.safetensors"));
  const exported = () =>
    Promise.all(
      ["json", "safetensors"].map(async (format) =>
        (await fetch(`${api.url}/v1/runs/a001/export?format=${format}`)).text(),
      ),
    );
  const before = await exported();
  await thaw();
  expect(String(file("runs/a001/analysis/loss/result.json"))).toContain("late");
  expect(await exported()).toEqual(before);
});

test.each([
  ["taken over", (store, id) => store.claim(id)],
  ["cancelled", (store, id) => store.cancel(id)],
])("a pipeline that is %s after its last row publishes no dataset", async (_, interrupt) => {
  let container;
  const api = await serve({ worker: false, rebind: (bound) => (container = bound) });
  interceptAttempts("dropSamples", async (write) => {
    await write();
    await interrupt(container.get(TOKENS.runStore), "p001");
  })(container);
  await api.upload("pets", PETS_CSV);
  await api.post("/v1/runs", PIPELINE);
  await container.get(RunWorker).handle("p001", new AbortController().signal, new AbortController().signal);
  expect(await api.list("p001", "samples")).toHaveLength(24);
  expect((await api.get("/v1/datasets")).data.map(({ name }) => name)).toEqual(["pets"]);
});

test("a run waits out any number of storage outages, and none counts as a crash", async () => {
  const outage = () => Promise.reject(new TunesmithError("storage_unavailable", "The database is away."));
  const failures = { addMetrics: 4, end: 1 };
  const failing = Object.keys(failures).map((method) =>
    interceptAttempts(method, (write) => (failures[method]-- > 0 ? outage() : write())),
  );
  const api = await serve({ rebind: (container) => failing.map((rebind) => rebind(container)) });
  await api.upload("pets", PETS_CSV);
  expect(await api.run(SFT)).toMatchObject({ status: "succeeded", warnings: [] });
  expect(Math.max(...Object.values(failures))).toBeLessThan(0);
  await api.run(SFT);
  expect(untimed(await api.list("e001", "metrics"))).toEqual(untimed(await api.list("e002", "metrics")));
});

test("a run that was stored but never queued gets a job by itself", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const lost = new TunesmithError("storage_unavailable", "The queue is away.");
  const api = await serve({
    rebind: (container) => vi.spyOn(container.get(TOKENS.queue), "add").mockRejectedValueOnce(lost),
  });
  expect(await api.post("/v1/runs", ANALYSIS)).toMatchObject({ status: 202 });
  expect((await api.get("/v1/runs/a001")).status).toBe("queued");
  vi.advanceTimersByTime(30_000);
  expect((await api.finished("a001")).status).toBe("succeeded");
});
