import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { decodePassResult, encodePassResult } from "../../../src/adapters/tinker/wire/passes.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { project } from "../../adapters/cli/run-cli.ts";
import { PETS_CSV, PETS_DPO, PETS_SFT, PREFERENCES_CSV } from "../../support/pets.ts";
import { proxyTo } from "../../support/proxy.ts";
import { serve } from "../../support/service.ts";
import { tinkerClient } from "../../support/tinker-client.ts";

const untimed = (metrics) => metrics.map(({ "time/total": _, ...rest }) => rest);
const jsonl = (rows) => rows.map((row) => JSON.stringify(row)).join("\n");

/** A service with the data, whose provider `cluster` is its own Tinker API, through a proxy. */
async function service(handle, overrides = []) {
  let backends;
  const api = await serve({
    overrides,
    rebind: (container) => {
      backends = container.get(TOKENS.backends);
    },
  });
  const cluster = tinkerClient((await proxyTo(api.url, handle)).url);
  backends.set("cluster", cluster);
  onTestFinished(() => cluster.close());
  await api.upload("pets", PETS_CSV);
  await api.upload("preferences", PREFERENCES_CSV);
  return api;
}

test("DPO learns the preferences, the same directly and through the Tinker client", async () => {
  const api = await service();
  const spec = { ...PETS_DPO, epochs: 8, test_size: 4, split_by: "row" };
  const { result, error } = await api.run(spec);
  expect(error).toBeNull();
  const metrics = await api.list("e001", "metrics");
  expect(metrics[0]).toMatchObject({ accuracy: 0, margin: 0, chosen_reward: 0, num_pairs: 10, "test/margin": 0 });
  expect(metrics[0].dpo_loss).toBeCloseTo(Math.LN2, 12);
  expect(result).toMatchObject({ model: "e001-final", steps: 16, test_accuracy: 1, counts: { used: 24 } });
  expect(result.test_dpo_loss).toBeLessThan(0.5);
  expect(result.test_likelihood_accuracy).toBeGreaterThan(metrics[0]["test/likelihood_accuracy"]);

  await api.run({ ...spec, backend: "cluster" });
  expect(untimed(await api.list("e002", "metrics"))).toEqual(untimed(metrics));
});

test("a resumed run keeps the reference that it started with", async () => {
  let release;
  const held = new Promise((resolve) => {
    release = resolve;
  });
  let updates = 0;
  const api = await service(
    async (call, forward) => {
      if (call.route === "optim_step" && ++updates === 3) await held;
      return forward();
    },
    ["runs.cancel_seconds=0"],
  );
  const spec = { ...PETS_DPO, backend: "cluster", epochs: 2, test_size: 4, eval_every: 1, save_every: 2 };
  await api.post("/v1/runs", spec);
  await expect.poll(() => api.list("e001", "checkpoints"), { timeout: 60_000 }).toHaveLength(1);
  const cancelling = api.post("/v1/runs/e001/cancel");
  await api.finished("e001");
  release();
  await cancelling;
  expect((await api.list("e001", "checkpoints")).map(({ name }) => name)).toEqual(["000002"]);
  await api.post("/v1/runs/e001/resume");
  expect((await api.finished("e001")).status).toBe("succeeded");

  await api.run(spec);
  const resumed = untimed(await api.list("e001", "metrics"));
  // A reference made of the resumed weights would give exactly 0.
  expect(resumed[2]["test/chosen_reward"]).not.toBe(0);
  expect(resumed).toEqual(untimed(await api.list("e002", "metrics")));
});

test.each([
  ["reports no total loss", ({ logprobs }) => withoutLoss(logprobs)],
  ["reports a loss of", ({ logprobs, loss }) => encodePassResult({ logprobs, loss: loss + 1 })],
])("a back end that %s is refused before any update", async (sign, rewrite) => {
  const routes = [];
  const api = await service(async (call, forward) => {
    routes.push(call.route);
    const reply = await forward();
    return reply.headers["content-type"].includes("protobuf")
      ? { ...reply, body: rewrite(decodePassResult(reply.body)) }
      : reply;
  });
  const { status, error } = await api.run({ ...PETS_DPO, backend: "cluster" });
  expect([status, error.message]).toEqual(["failed", expect.stringContaining(sign)]);
  expect(routes).toContain("forward_backward");
  expect(routes).not.toContain("optim_step");
});

/** As SkyRL's FSDP back end does, this names its metric otherwise. */
function withoutLoss(logprobs) {
  const bytes = Buffer.from(encodePassResult({ logprobs, loss: 0 }));
  bytes.write("else", bytes.indexOf("loss:sum"));
  return bytes;
}

test("rows that state no preference are skipped and counted, and faulty ones refused", async () => {
  const api = await service();
  const say = (role, content) => [{ role, content }];
  const row = (label, a, b, prompt = "cat") => ({
    comparison: {
      prompt_conversation: say("user", prompt),
      completion_A: say("assistant", a),
      completion_B: say("assistant", b),
    },
    label,
  });
  const long = "o".repeat(200);
  const rows = [
    row("A", "meow", "moo"),
    row("Tie", "a", "b"),
    row("B", "a", "a"),
    row("A", "a", "b", long),
    row("A", `${long}a`, `${long}b`),
    row("B", long, "meow"),
  ];
  await api.upload("compared", jsonl(rows));
  const spec = { kind: "dpo", base_model: "builtin/tiny", dataset: "compared", max_length: 64 };
  const run = await api.run(spec);
  expect(run.result.counts).toEqual({ used: 2, cut: 1, tied: 1, identical: 1, too_long: 2 });
  expect(run.warnings.map((warning) => /\(lines? (.*?)\)/.exec(warning)[1])).toEqual(["2", "3", "4, 5", "6"]);
  expect(run.spec).toMatchObject({ beta: 0.1, learning_rate: 5e-4 });

  await api.upload("ties", jsonl([rows[1]]));
  await api.upload(
    "apart",
    jsonl([
      {
        chosen: [...say("user", "a"), ...say("assistant", "b")],
        rejected: [...say("user", "c"), ...say("assistant", "b")],
      },
    ]),
  );
  for (const [change, detail] of [
    [{ dataset: "ties" }, "no row states a usable preference"],
    [{ dataset: "apart" }, "Line 1: the two chats do not begin with the same question"],
    [{ dataset: "pets" }, "the rows are not preferences"],
    [{ dataset: "preferences", columns: { chosen: "god", rejected: "bad" } }, 'Did you mean "good"'],
  ]) {
    expect((await api.post("/v1/runs", { ...spec, ...change })).body.detail).toContain(detail);
  }
});

test.each(["local", "cluster"])("on %s, sft, dpo and grpo each carry on from the run before", async (backend) => {
  const api = await service();
  const shape = { lora_rank: 4, train_attention: false, train_unembed: true, renderer: "role_colon", backend };
  await api.run({ ...PETS_SFT, ...shape, epochs: 3 });
  const dpo = await api.run({ ...PETS_DPO, base_model: "e001-final", lora_rank: 4, max_steps: 2 });
  expect(dpo).toMatchObject({ error: null, spec: shape });
  const [[untrained], [first]] = [await api.list("e001", "metrics"), await api.list("e002", "metrics")];
  expect(first.chosen_nll).toBeLessThan(untrained.train_mean_nll * 0.8);
  // The reference is the checkpoint, not the model under it.
  expect(first).toMatchObject({ chosen_reward: 0, rejected_reward: 0 });

  const onPolicy = { rewards: ["inverse_loss"], group_size: 2, generation: { max_tokens: 4 }, kl_penalty_coef: 0.1 };
  const grpo = await api.run({ ...PETS_SFT, kind: "grpo", base_model: "e002-final", max_steps: 1, ...onPolicy });
  expect(grpo).toMatchObject({ error: null, spec: shape });
  expect((await api.list("e003", "metrics"))[0].kl_policy_base).toBeCloseTo(0, 4);

  for (const change of [{ lora_rank: 16 }, { lora_alpha: 8 }, { train_unembed: false }]) {
    const { status, body } = await api.post("/v1/runs", { ...PETS_DPO, base_model: "e001-final", ...change });
    expect([status, body.detail]).toEqual([422, expect.stringContaining(`e001-final has ${Object.keys(change)}`)]);
  }

  const cli = project();
  await cli.json("export", "e003-final", cli.path("out"), "--server", api.url);
  const card = readFileSync(cli.path("out/README.md"), "utf8");
  expect(parse(card.split("---")[1]).tags).toEqual(["tunesmith", "lora", "sft", "dpo", "grpo"]);
  expect(card).toMatch(/Stage 1: sft, to e001-final.*`pets@.*Stage 2: dpo.*`preferences@.*Stage 3: grpo/s);
  const config = JSON.parse(readFileSync(cli.path("out/adapter_config.json"), "utf8"));
  expect(config).toMatchObject({ r: 4, base_model_name_or_path: "builtin/tiny" });
  expect((await api.get("/v1/models")).data).toContainEqual(
    expect.objectContaining({ id: "e003-final", source: "builtin/tiny" }),
  );
});
