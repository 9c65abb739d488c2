import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { decodePassResult, encodePassRequest, WEIGHTED_ONLY_HEADER } from "../../../src/adapters/tinker/wire/passes.ts";
import { PROTOBUF } from "../../../src/adapters/tinker/wire/protobuf.ts";
import { decodeSampleResult } from "../../../src/adapters/tinker/wire/samples.ts";
import { withoutKeys } from "../../../src/app/operations/access/secrets.ts";
import { TICKET_LIFETIME_MS } from "../../../src/app/serving/tinker/downloads.ts";
import { SESSION_TIMEOUT_MS } from "../../../src/app/serving/tinker/sessions.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { PETS_CSV, PETS_EVAL } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const DATUM = { input: [1, 2, 3, 4], targets: [2, 3, 4, 5], weights: [0, 1, 1, 0] };
const SAMPLE = { prompt: { chunks: [{ tokens: [1, 2, 3] }] }, sampling_params: { max_tokens: 4 } };

/** Speaks the protocol by hand, so that it can also say what no SDK would. */
async function connect(options = {}, headers = {}) {
  const clock = new ManualClock();
  const service = await serve({ ...options, rebind: (all) => all.rebind(TOKENS.clock).toConstantValue(clock) });
  async function send(route, body?, init = {}) {
    const binary = body instanceof Uint8Array;
    const response = await fetch(`${service.url}/api/v1/${route}`, {
      method: body ? "POST" : "GET",
      body: binary || typeof body === "string" ? body : JSON.stringify(body),
      ...init,
      headers: { ...headers, ...init.headers, "content-type": binary ? PROTOBUF : "application/json" },
    });
    if (response.headers.get("content-type") === PROTOBUF) return new Uint8Array(await response.arrayBuffer());
    return { ...(await response.json()), ...(!response.ok && { status: response.status }) };
  }
  const result = async (future) => send("retrieve_future", await future);
  const call = (route, body) => result(send(route, body));
  const { session_id } = await send("create_session", {});
  let models = 0;
  const add = (route, body) => call(route, { session_id, model_seq_id: models++, ...body });

  async function model(route = "create_model", body = { base_model: "builtin/tiny", lora_config: { rank: 2 } }) {
    const { model_id } = await add(route, body);
    let turns = 0;
    const pass = (seqId, rest = {}, init = {}) => {
      const request = { modelId: model_id, seqId, data: [DATUM], loss: { name: "cross_entropy" }, ...rest };
      return send("forward_backward", encodePassRequest({ forwardOnly: false, ...request }), init);
    };
    return {
      model_id,
      pass,
      next: (route, body) => call(route, { model_id, seq_id: ++turns, ...body }),
      backward: (rest?, init?) => result(pass(++turns, rest, init)),
    };
  }
  const savedFolders = () => readdirSync(join(service.dataDir, "artifacts/runs/tinker/checkpoints"));
  return { service, clock, session_id, send, result, call, add, model, savedFolders };
}

async function step(model) {
  const { loss } = decodePassResult(await model.backward());
  await model.next("optim_step", { adam_params: { learning_rate: 0.01 } });
  return loss;
}

test("requests take effect in the order of their seq_id, and a retry only once", async () => {
  const { send, result, model } = await connect();
  const [tidy, muddled] = [await model(), await model()];
  const losses = [await step(tidy), await step(tidy)];
  expect(losses[1]).toBeLessThan(losses[0]);

  const update = { model_id: muddled.model_id, seq_id: 2, adam_params: { learning_rate: 0.01 } };
  const last = await muddled.pass(3);
  const updates = [await send("optim_step", update), await send("optim_step", update)];
  expect(updates[1]).toEqual(updates[0]);
  await muddled.pass(1);
  expect(decodePassResult(await result(last)).loss).toBe(losses[1]);
  expect(await result(muddled.pass(3))).toEqual(await result(last));
});

test("every position gets a logprob, unless the client says that it needs fewer", async () => {
  const trained = await (await connect()).model();
  const [all] = decodePassResult(await trained.backward()).logprobs;
  const [few] = decodePassResult(await trained.backward({}, { headers: { [WEIGHTED_ONLY_HEADER]: "1" } })).logprobs;
  expect(all.map(Math.sign)).toEqual([-1, -1, -1, -1]);
  expect(few).toEqual([0, expect.closeTo(all[1], 4), expect.closeTo(all[2], 4), 0]);
});

test("what is refused says why, and the model carries on", async () => {
  const { send, add, model, session_id, savedFolders } = await connect();
  const trained = await model();
  await trained.next("save_weights", { path: "taken" });
  const refusals = [
    [await trained.backward({ loss: { name: "gspo" }, data: [] }), /"gspo" is not supported/],
    [await trained.backward({ data: [{ ...DATUM, input: [1, 2, 3, 999] }] }), /token 999/],
    [await trained.next("optim_step", { optimizer_params: { type: "dimuon" } }), /only AdamParams/],
    [await trained.next("save_weights", { path: "../../escape" }), /cannot name a checkpoint/],
    [await trained.next("save_weights", { path: "taken" }), /already exists/],
    [await trained.next("save_weights", { path: "old", ttl_seconds: 2 ** 50 }), /over ten years/],
    [await trained.next("save_weights_for_sampler", { kind: "inflight" }), /only snapshot/],
    [await trained.next("load_weights", { path: "tinker://a/weights/b", optimizer: true }), /no checkpoint/],
    [await add("create_model", { base_model: "/etc", lora_config: { rank: 2 } }), /There is no model/],
  ];
  for (const [reply, reason] of refusals)
    expect(reply).toEqual({ error: expect.stringMatching(reason), category: "user" });
  expect(await step(trained)).toBeGreaterThan(await step(trained));
  expect(savedFolders()).toHaveLength(1);

  const sampler = { session_id, sampling_session_seq_id: 0, base_model: "builtin/tiny" };
  const sample = { ...(await send("create_sampling_session", sampler)), ...SAMPLE };
  for (const [reply, status, reason] of [
    [await send("asample", { ...sample, topk_prompt_logprobs: 3 }), 400, /topk_prompt_logprobs.*not supported/],
    [await send("asample", { ...sample, num_samples: 1e9 }), 400, /at most 4096/],
    [await send("asample", "{"), 400, /not JSON/],
    [await send("forward_backward", { seq_id: 1 }), 400, /protobuf/],
    [await send("copy_weights", {}), 404, /does not support POST/],
    [await send("retrieve_future", { request_id: "unknown" }), 410, /no longer kept/],
  ]) {
    expect(reply).toEqual({ status, detail: expect.stringMatching(reason) });
  }
});

test("sampling tells apart seq_ids beyond 2^53, and a snapshot keeps its weights", async () => {
  const { send, result, call, model } = await connect();
  const trained = await model();
  const sampler = await trained.next("save_weights_for_sampler", { sampling_session_seq_id: 0 });
  const before = decodePassResult(await trained.backward({ forwardOnly: true })).logprobs[0];
  await step(trained);
  const scored = decodeSampleResult(await call("asample", { ...sampler, ...SAMPLE, seq_id: 0, prompt_logprobs: true }));
  expect(scored.promptLogprobs).toEqual(before.slice(0, 2).map((logprob) => expect.closeTo(logprob, 4)));

  for (const count of [1, 2]) {
    const body = JSON.stringify({ ...sampler, ...SAMPLE, num_samples: count, seq_id: "ID" });
    const future = await send("asample", body.replace('"ID"', `90000000000000000${count}`));
    expect(future.sample_sequence_ids).toHaveLength(count);
    expect(decodeSampleResult(await result(future)).rollouts).toHaveLength(count);
  }
});

test("checkpoints survive the session and the server, and resume in both of the protocol's ways", async () => {
  const first = await connect();
  const trained = await first.model();
  await step(trained);
  const { path } = await trained.next("save_weights", { path: "one", user_metadata: { note: "kept" } });
  const losses = [await step(trained), await step(trained)];
  first.clock.advance(SESSION_TIMEOUT_MS);
  expect(await trained.pass(99)).toEqual({ status: 404, detail: expect.stringContaining("has ended") });
  await first.service.close();

  const { send, model } = await connect({ dataDir: first.service.dataDir });
  expect(await send("weights_info", { tinker_path: path })).toMatchObject({ base_model: "builtin/tiny", lora_rank: 2 });
  expect((await send(`training_runs/${trained.model_id}/checkpoints`)).checkpoints).toMatchObject([
    { checkpoint_id: "weights/one", checkpoint_type: "training", tinker_path: path, user_metadata: { note: "kept" } },
  ]);
  const [created, loaded] = [await model("load_weights", { path, optimizer: true }), await model()];
  await loaded.next("load_weights", { path, optimizer: true });
  for (const resumed of [created, loaded]) expect([await step(resumed), await step(resumed)]).toEqual(losses);

  const { tokenizer_id } = (await send("get_info", created)).model_data;
  expect(existsSync(join(tokenizer_id, "tokenizer.json"))).toBe(true);
});

test("a checkpoint's files go when it is replaced, deleted or expires", async () => {
  const { send, clock, model, savedFolders } = await connect();
  const trained = await model();
  for (const path of ["a", "a", "b", "c"])
    await trained.next("save_weights", { path, overwrite: true, ttl_seconds: 60 });
  expect(savedFolders()).toHaveLength(3);
  const route = `training_runs/${trained.model_id}/checkpoints/weights`;
  await send(`${route}/a`, undefined, { method: "DELETE" });
  await send(`${route}/b/ttl`, { ttl_seconds: null }, { method: "PUT" });
  expect(savedFolders()).toHaveLength(2);
  clock.advance(60_000);
  expect(await send("checkpoints")).toMatchObject({
    checkpoints: [{ checkpoint_id: "weights/b" }],
    cursor: { total_count: 1 },
  });
  expect(savedFolders()).toHaveLength(1);
});

test("with a key set, only a download link works without it, and only for a while", async () => {
  vi.stubEnv("TUNESMITH_API_KEY", "tml-secret");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { send, clock, model } = await connect({}, { "x-api-key": "tml-secret" });
  const trained = await model();
  await trained.next("save_weights_for_sampler", { path: "one" });
  const route = `training_runs/${trained.model_id}/checkpoints/sampler_weights/one/archive`;
  const stranger = await send(route, undefined, { headers: { "x-api-key": "tml-wrong" } });
  expect(stranger).toEqual({ status: 401, detail: expect.stringContaining("key") });

  const { url } = await send(route);
  expect(withoutKeys(url)).toMatch(/\/downloads\/\[key\]\/checkpoint\.tar$/);
  const archive = await (await fetch(url)).text();
  for (const file of ["adapter_config.json", "adapter_model.safetensors", "checkpoint_complete"]) {
    expect(archive).toContain(`${file}\0`);
  }
  expect((await fetch(url.replace("/downloads/", "/downloads/x"))).status).toBe(403);
  expect((await fetch(url.replace("checkpoint.tar", "optimizer.safetensors"))).status).toBe(404);
  clock.advance(TICKET_LIFETIME_MS);
  expect((await fetch(url)).status).toBe(403);
});

test("a checkpoint that a client saved is a model for our own runs", async () => {
  const { service, model } = await connect();
  const { path } = await (await model()).next("save_weights_for_sampler", { path: "one" });
  await service.upload("pets", PETS_CSV);
  const spec = (base) => ({ ...PETS_EVAL, model: `${base}::role_colon::${path}`, limit: 2 });
  expect((await service.run(spec("builtin/tiny"))).result.counts.scored).toBe(2);
  expect((await service.post("/v1/runs", spec("other/model"))).body.detail).toContain("trained from builtin/tiny");
});
