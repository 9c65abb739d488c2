import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderOwner } from "../../../src/app/composition/data-folder.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { TunesmithError } from "../../../src/domain/errors.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve, serveApart } from "../../support/service.ts";

test.skipIf(process.platform === "win32")(
  "a killed engine, a killed service and a cancel leave the same losses and weights as an unbroken run",
  async () => {
    const dataDir = scratchFolder();
    const spec = { ...PETS_SFT, epochs: 70, save_every: 7, test_size: 6 };
    const first = await serveApart(dataDir);
    await first.upload("pets", PETS_CSV);
    await first.post("/v1/runs", spec);

    await first.reached("e001", 10);
    const engine = execFileSync("pgrep", ["-P", String(first.pid), "-f", "tunesmith-engine"], { encoding: "utf8" });
    process.kill(Number(engine), "SIGKILL");
    await first.reached("e001", (await first.list("e001", "metrics")).length + 10);
    expect(await first.get("/v1/runs/e001")).toMatchObject({ status: "running", warnings: [expect.any(String)] });
    await expect(serve({ dataDir })).rejects.toMatchObject({ code: "conflict" });
    await first.kill();
    expect(folderOwner(dataDir)).toBeUndefined();

    const idle = await serve({ dataDir, resume: false });
    expect(folderOwner(dataDir)).toBe(idle.url);
    expect((await idle.get("/v1/runs/e001")).status).toBe("running");
    const logged = (await idle.list("e001", "metrics")).length;
    await idle.close();

    const api = await serve({ dataDir });
    await api.reached("e001", logged + 3);
    expect((await api.post("/v1/runs/e001/cancel")).body.status).toBe("cancelled");
    await api.post("/v1/runs/e001/resume");
    const [broken, unbroken] = await Promise.all([api.finished("e001"), api.run(spec)]);

    const file = (id, path) => readFileSync(join(dataDir, "artifacts/runs", id, path));
    const untimed = (metrics) => metrics.map(({ "time/total": _, ...rest }) => rest);
    const expected = untimed(await api.list("e002", "metrics"));
    expect(expected).toHaveLength(210);
    expect(untimed(await api.list("e001", "metrics"))).toEqual(expected);
    expect(
      untimed(
        String(file("e001", "metrics.jsonl"))
          .trim()
          .split("\n")
          .map((line) => JSON.parse(line)),
      ),
    ).toEqual(expected);
    expect(broken.result).toEqual({ ...unbroken.result, model: "e001-final" });
    const weights = "checkpoints/final/adapter_model.safetensors";
    expect(file("e001", weights).equals(file("e002", weights))).toBe(true);
  },
);

/** Serves with a sampler that crashes on the calls that `crashes` picks, counting from 1. */
async function serveFlaky(crashes: (call: number) => boolean) {
  let calls = 0;
  const sampler = {
    async sample() {
      if (crashes(++calls)) throw new TunesmithError("backend_crashed", "The engine died.");
      return [{ tokens: [97], logprobs: [0], stopReason: "length" as const }];
    },
    close: async () => {},
  };
  const local = {
    describe: async () => ({ contextLength: undefined }),
    openSampler: async () => sampler,
    openTrainer: () => Promise.reject(new Error("This back end only samples.")),
    close: async () => {},
  };
  const api = await serve({
    rebind: (container) => container.rebind(TOKENS.backends).toConstantValue(new Map([["local", local]])),
  });
  await api.upload("pets", PETS_CSV);
  return { ...api, calls: () => calls };
}

test("an eval outlives any number of crashes while it makes progress, and asks nothing twice", async () => {
  const api = await serveFlaky((call) => call % 5 === 0);
  const run = await api.run({ ...PETS_EVAL, concurrency: 1 });
  expect(run.result.counts).toEqual({ scored: 24, unscored: 0, failed: 0, truncated: 24 });
  expect(api.calls()).toBe(24 + 5);
});

test("three crashes without progress fail a run, which can then be resumed", async () => {
  const api = await serveFlaky((call) => call <= 3);
  const run = await api.run({ ...PETS_EVAL, concurrency: 1 });
  expect(run).toMatchObject({ status: "failed", error: { code: "backend_crashed" } });
  await api.post(`/v1/runs/${run.id}/resume`);
  expect(await api.finished(run.id)).toMatchObject({ status: "succeeded", error: null });
});

test("a data folder that cannot be made is refused with the remedy", async () => {
  await expect(serve({ dataDir: import.meta.filename })).rejects.toThrow("Pass a writable folder as --data-dir");
});
