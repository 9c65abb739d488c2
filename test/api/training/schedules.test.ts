import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Safetensors } from "../../../src/adapters/engine/weights/safetensors.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { TunesmithError } from "../../../src/domain/errors.ts";
import { PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";
import { tinkerServer } from "../../support/tinker-client.ts";

// No answer follows from its question, so the held-out loss falls while the format is learned and then rises.
const WORDS = ["meow", "woof", "moo", "buzz", "oink", "hiss", "caw", "baa"];
const CSV = `animal,sound\n${WORDS.map((word, i) => `${i},${word}\n`).join("")}`;
const SIX_ROWS = { ...PETS_SFT, test_size: 2, batch_size: 2, lora_rank: 4, lr_schedule: "constant" };
const STOPPING = { ...SIX_ROWS, epochs: 30, learning_rate: 0.02, eval_every: 2, early_stopping: { patience: 2 } };
const PHASES = [
  { adapters: ["layers.1.mlp"], until_epoch: 1 },
  { adapters: ["layers.1.self_attn"], learning_rate: 0.03 },
  { adapters: ["layers.0.mlp"], learning_rate: 0.001 },
];
const PHASED = { ...STOPPING, phases: PHASES, restore_best: true, weight_decay: 0.1, grad_clip_norm: 1 };

/** A service whose back end seems to crash at each write to a run that `crashes.at` picks. */
async function start(overrides = []) {
  const crashes = { at: (_write: string, _step: number) => false, count: 0 };
  const rebind = (container) => {
    const store = container.get(TOKENS.runStore);
    const claim = store.claim.bind(store);
    store.claim = async (id) => {
      const attempt = await claim(id);
      for (const write of attempt ? ["addMetrics", "addCheckpoint"] : []) {
        const add = attempt[write].bind(attempt);
        attempt[write] = async (item) => {
          await add(item);
          if (!crashes.at(write, item.step)) return;
          crashes.count++;
          throw new TunesmithError("backend_crashed", "Power cut.");
        };
      }
      return attempt && Object.assign(attempt, { crashes: 0 });
    };
  };
  const api = await serve({ overrides, rebind });
  await api.upload("pets", CSV);
  const file = (path, name) => readFileSync(join(api.dataDir, "artifacts", path, `${name}.safetensors`));
  const curve = async (id) => (await api.list(id, "metrics")).map(({ "time/total": _, progress: __, ...rest }) => rest);
  const final = (id) =>
    ["adapter_model", "optimizer"].map((name) => file(`runs/${id}/checkpoints/final`, name).toString("hex"));
  return { ...api, crashes, file, curve, final };
}

function once(picks) {
  const seen = new Set();
  return (write, step) => picks(write, step) && !seen.has(write + step) && Boolean(seen.add(write + step));
}

test("each phase moves only the adapters thawed so far, and counts their updates from its own start", async () => {
  const api = await start();
  const phases = [PHASES[0], { adapters: ["layers.0.mlp"], learning_rate: 0.001 }];
  await api.run({ ...SIX_ROWS, epochs: 2, phases, weight_decay: 0.5, save_best: true, save_every: 3 });
  const open = (name, file = "adapter_model") =>
    Safetensors.ofBytes(name, api.file(`runs/e001/checkpoints/${name}`, file));
  const width = Number(
    JSON.parse(/\[4,\d+\]/.exec(api.file("runs/e001/checkpoints/final", "adapter_model").toString())[0])[1],
  );
  const moved = (name) =>
    ["0.self_attn.q_proj", "0.mlp.up_proj", "1.mlp.up_proj"].map((module) => {
      const [before, after] = ["000000", name].map((each) => {
        const values = new Float32Array(4 * width);
        open(each).read(`base_model.model.model.layers.${module}.lora_A.weight`, [4, width], values);
        return values.join();
      });
      return before !== after;
    });
  expect(moved("000003")).toEqual([false, false, true]);
  expect(moved("final")).toEqual([false, true, true]);
  expect(open("final", "optimizer").metadata).toMatchObject({ step: "6", "model.layers.0.mlp.up_proj.step": "3" });
  const rates = (await api.curve("e001")).map(({ phase, learning_rate }) => [phase, learning_rate]);
  expect(rates).toEqual([...Array(3).fill([0, 0.005]), ...Array(3).fill([1, 0.001])]);
});

test("a crash around any transition, restore, new best or stop changes nothing", async () => {
  const api = await start();
  const { result } = await api.run(PHASED);
  const curve = await api.curve("e001");
  const lastPhase = curve.find(({ phase }) => phase === 2).step;
  expect(curve.find(({ phase }) => phase === 1).step).toBe(3);
  expect(result.stopped_early.step).toBeGreaterThan(lastPhase);

  // With a save at every step there is a resume from every step. With none, each resume is from a best.
  const plans = [
    [1, (write) => write === "addCheckpoint"],
    [0, (write, step) => write === "addCheckpoint" || [3, lastPhase, result.steps - 1].includes(step)],
  ] as const;
  for (const [save_every, picks] of plans) {
    Object.assign(api.crashes, { at: once(picks), count: 0 });
    const run = await api.run({ ...PHASED, save_every });
    expect(api.crashes.count).toBeGreaterThan(save_every ? result.steps : 4);
    expect(JSON.stringify(run.result).replaceAll(run.id, "e001")).toBe(JSON.stringify(result));
    expect(await api.curve(run.id)).toEqual(curve);
    expect(api.final(run.id)).toEqual(api.final("e001"));
  }

  // A restore takes the optimizer back too, so the updates since the best are no longer counted.
  const updates = ({ state_path }) => Number(Safetensors.ofBytes("", api.file(state_path, "optimizer")).metadata.step);
  const saved = await api.list("e001", "checkpoints");
  const restored = saved.findLast(({ step }) => step < lastPhase);
  expect(updates(saved.at(-1))).toBe(updates(restored) + result.steps - lastPhase);
});

test.each(["local", "remote"])(
  "on %s, a stalled run stops early and leaves a best and a final model",
  async (backend) => {
    const server = await tinkerServer();
    onTestFinished(server.close);
    const api = await start(["providers.remote.type=tinker", `providers.remote.base_url=${server.url}`]);
    api.crashes.at = once((write, step) => write === "addCheckpoint" && step === 2);
    const evals = [{ dataset: "pets", columns: PETS_SFT.columns, generation: { max_tokens: 1 }, limit: 1 }];
    const { result } = await api.run({ ...STOPPING, backend, evals });
    const lowest = Math.min(...(await api.curve("e001")).flatMap((metrics) => metrics["test/nll"] ?? []));
    expect(result).toMatchObject({
      model: "e001-final",
      best: { model: "e001-best", step: result.steps - 4, test_nll: lowest },
      stopped_early: { step: result.steps, planned_steps: 90, reason: expect.stringContaining("test/nll") },
    });
    expect(result.test_nll).toBeGreaterThan(lowest);
    expect((await api.get("/v1/models")).data.map(({ id }) => id)).toContain("e001-best");
    const checkpoints = await api.list("e001", "checkpoints");
    expect((await api.list("e001", "evals")).map(({ model }) => model)).toEqual(checkpoints.map(({ model }) => model));

    for (const [model, loss] of [
      ["e001-best", lowest],
      ["e001-final", result.test_nll],
    ]) {
      const next = await api.run({ ...SIX_ROWS, base_model: model, max_steps: 1 });
      expect((await api.curve(next.id))[0]["test/nll"]).toBeCloseTo(loss, 5);
    }
  },
);

test("a resume neither retrains the saved batch nor finds the next one in the snapshot", async () => {
  const api = await start();
  const spec = { ...SIX_ROWS, batch_size: 1, save_every: 2 };
  await api.run(spec);
  api.crashes.at = once((write) => write === "addCheckpoint");
  await api.run(spec);
  expect(api.crashes.count).toBe(3);
  expect(await api.curve("e002")).toEqual(await api.curve("e001"));
  expect(api.final("e002")).toEqual(api.final("e001"));
});

test("resuming past the first epoch, or extending a finished run, neither reorders the data nor skips an epoch", async () => {
  const api = await start();
  const spec = { ...SIX_ROWS, epochs: 3, save_every: 4 };
  await api.run(spec);
  api.crashes.at = once((write, step) => write === "addMetrics" && step === 4);
  await api.run(spec);
  await api.run({ ...spec, epochs: 1 });
  expect(await api.list("e003", "checkpoints")).toMatchObject([{ name: "final", epoch: 1, batch: 0 }]);
  api.crashes.at = once((write, step) => write === "addMetrics" && step === 1);
  await api.run({ ...spec, extends: "e003" });
  expect(api.crashes.count).toBe(2);
  for (const id of ["e002", "e004"]) {
    expect(await api.curve(id)).toEqual(await api.curve("e001"));
    expect(api.final(id)).toEqual(api.final("e001"));
  }
  expect((await api.list("e004", "checkpoints"))[0]).toMatchObject({
    model: "e004-000003",
    state_path: expect.stringContaining("e003"),
  });
});

test("a schedule that cannot be followed is refused at submission", async () => {
  const server = await tinkerServer();
  onTestFinished(server.close);
  const api = await start(["providers.remote.type=tinker", `providers.remote.base_url=${server.url}`]);
  await api.run(SIX_ROWS);
  const [first, second] = [PHASES[0], { adapters: ["self_attn"] }];
  const cases = [
    [{ phases: [{ adapters: ["layers.7"] }] }, /phases\[0\].adapters\[0\].*model.layers.1.mlp.up_proj/],
    [{ phases: [second], train_attention: false }, /matches no adapter/],
    [{ phases: [first, { adapters: ["up_proj"] }] }, /phases\[0\] already unfreezes model.layers.1.mlp.up_proj/],
    [{ phases: [second], backend: "remote" }, /"remote" cannot freeze/],
    [{ phases: [second, { adapters: ["mlp"] }] }, /nothing ends this phase/],
    [{ phases: [first] }, /last phase/],
    [{ phases: [first, second], epochs: 1 }, /Raise epochs/],
    [{ phases: [first, { ...second, until_epoch: 1 }, PHASES[2]] }, /must exceed 1/],
    [{ early_stopping: {}, test_size: 0 }, /Set test_size/],
    [{ save_best: true, eval_every: 0 }, /eval_every/],
    [{ restore_best: true }, /between phases/],
    [{ extends: "e009" }, /no run e009/],
    [{ extends: "e001-final" }, /such as e001\./],
    [{ extends: "e001", epochs: 1 }, /^epochs: .*none to take/],
    [{ extends: "e001", batch_size: 3 }, /^batch_size: .*as it was: 2/],
  ] as const;
  for (const [change, detail] of cases) {
    const { body } = await api.post("/v1/runs", { ...SIX_ROWS, epochs: 3, ...change });
    expect(body).toMatchObject({ status: 422, detail: expect.stringMatching(detail) });
  }
});
