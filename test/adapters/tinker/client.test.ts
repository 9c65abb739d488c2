import { buffer } from "node:stream/consumers";
import { inspect } from "node:util";
import { gzipSync } from "node:zlib";
import { pack } from "tar-stream";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { adapterInArchive } from "../../../src/adapters/tinker/client/adapter-files.ts";
import { decodePassRequest } from "../../../src/adapters/tinker/wire/passes.ts";
import { proxyTo } from "../../support/proxy.ts";
import { tinkerClient, tinkerServer } from "../../support/tinker-client.ts";

// Where a test plays the hosted service or SkyRL, the proxy is a stand-in, written from the SDK's and SkyRL's source.

const KEY = "tml-very-secret";
const model = { source: "builtin/tiny" };
const lora = { rank: 4, alpha: 32, seed: 0, trainAttention: true, trainMlp: true, trainUnembed: false };
const fresh = { owner: "e001", model, start: { lora } };
const adam = { learningRate: 0.01, beta1: 0.9, beta2: 0.95, eps: 1e-8, weightDecay: 0, gradClipNorm: 0 };
const data = [1, 2, 3, 4, 5].map((n) => ({ input: [n, 7], targets: [7, n], weights: [1, 0.5] }));
const greedy = { prompt: [1], count: 1, maxTokens: 2, temperature: 0, stop: [] };

let server;
beforeAll(async () => {
  server = await tinkerServer();
});
afterAll(() => server.close());

/** `routes` answer in the server's place, by the last word of their route. */
async function connect(routes = {}, settings = {}) {
  const proxy = await proxyTo(server.url, (call, forward) => {
    const handler = routes[call.route.split(/[/?]/).findLast((word) => routes[word])];
    return handler ? handler(call, forward) : forward();
  });
  const backend = tinkerClient(proxy.url, { apiKey: { variable: "MY_KEY", value: KEY }, ...settings });
  onTestFinished(() => backend.close());
  return { backend, sent: (word) => proxy.calls.filter(({ route }) => route.includes(word)) };
}

test("it gives its own name and the configured version, and ends its session after the last snapshot", async () => {
  const { backend, sent } = await connect({}, { protocolVersion: "9.9.9" });
  const trainer = await backend.openTrainer(fresh);
  const snapshot = await trainer.snapshot();
  expect(sent("create_session")).toMatchObject([
    { headers: { "user-agent": "tunesmith", "x-api-key": KEY }, json: { sdk_version: "9.9.9", tags: ["tunesmith"] } },
  ]);
  await trainer.close();
  expect(await snapshot.sample(greedy)).toHaveLength(1);
  await snapshot.close();
  expect(sent("finish")).toHaveLength(1);
});

test("a session beats every ten seconds, through a missed beat, until it ends", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  let heard;
  const { backend, sent } = await connect({
    session_heartbeat() {
      heard();
      return { status: 503 };
    },
  });
  const sampler = await backend.openSampler({ model });
  for (let beat = 0; beat < 2; beat++) {
    await new Promise((resolve) => {
      heard = resolve;
      vi.advanceTimersByTime(10_000);
    });
  }
  expect(await sampler.sample(greedy)).toHaveLength(1);
  await sampler.close();
  const { session_id } = sent("create_sampling_session")[0].json;
  expect(sent("session_heartbeat")).toMatchObject([{ json: { session_id } }, { json: { session_id } }]);
  expect(vi.getTimerCount()).toBe(0);
});

test("a session that cannot be finished, as on SkyRL, gets a last beat to expire from", async () => {
  const { backend, sent } = await connect({ finish: () => ({ status: 404 }) });
  await (await backend.openSampler({ model })).close();
  expect(sent("session_heartbeat")).toHaveLength(1);
});

test("a batch is split as the server asks, and gives the same result", async () => {
  const whole = await (await (await connect()).backend.openTrainer(fresh)).forward(data);
  const { backend, sent } = await connect({ config: () => ({ body: { fwdbwd_max_chunk_len: 2 } }) });
  const split = await (await backend.openTrainer(fresh)).forward(data);
  const chunks = sent("forward_backward").map(({ bytes }) => decodePassRequest(bytes));
  expect(chunks.map((chunk) => `${chunk.seqId}: ${chunk.data.length}`)).toEqual(["1: 2", "2: 2", "3: 1"]);
  expect(split.logprobs.flat()).toEqual(whole.logprobs.flat().map((p) => expect.closeTo(p, 4)));
  expect(split.loss).toBeCloseTo(whole.loss, 3);
});

test("the key buys one token for all requests, and another when that is refused", async () => {
  let [issued, revoked] = [0, "none"];
  const { backend, sent } = await connect({
    config: () => ({ body: { pjwt_auth_enabled: true } }),
    token: () => ({ body: { jwt: `jwt-${++issued}` } }),
    asample: ({ headers }, forward) => (headers["x-api-key"] === revoked ? { status: 401 } : forward()),
  });
  const sampler = await backend.openSampler({ model });
  revoked = "jwt-1";
  await Promise.all([sampler.sample(greedy), sampler.sample(greedy)]);
  const keys = (word) => sent(word).map(({ headers }) => headers["x-api-key"]);
  expect(keys("auth/token")).toEqual([KEY, KEY]);
  expect(keys("asample").sort()).toEqual(["jwt-1", "jwt-1", "jwt-2", "jwt-2"]);
});

test("a server that quotes the key gets it into no error and no warning", async () => {
  const warnings = [];
  const statuses = [503, 401];
  const config = () => ({ status: statuses.shift(), body: { detail: `Bad key ${KEY}.` } });
  const { backend } = await connect({ config }, { warn: (message) => warnings.push(message) });
  const error = await backend.describe(model).catch((thrown) => thrown);
  expect(error).toMatchObject({
    code: "invalid_config",
    message: expect.stringContaining('MY_KEY. It said: "Bad key [secret]'),
  });
  expect(warnings).toHaveLength(1);
  expect(inspect([error, warnings])).not.toContain(KEY);
});

test("a missing key, a wrong address and an unknown model each say what to do", async () => {
  const keyless = await connect({}, { apiKey: { variable: "MY_KEY", value: "" } });
  await expect(keyless.backend.describe(model)).rejects.toThrow("Set MY_KEY");
  const silent = await connect({ config: () => undefined });
  await expect(silent.backend.describe(model)).rejects.toMatchObject({ code: "server_unreachable" });
  await expect((await connect()).backend.describe({ source: "tiny" })).rejects.toThrow("It serves: builtin/tiny");
});

test("a redirect of the API is not followed", async () => {
  const elsewhere = await proxyTo(server.url);
  const { backend } = await connect({ config: () => ({ status: 307, headers: { location: elsewhere.url } }) });
  await expect(backend.describe(model)).rejects.toThrow("Set base_url to the final address");
  expect(elsewhere.calls).toEqual([]);
});

function tarOf(files) {
  const archive = pack();
  archive.entry({ name: "./", type: "directory" });
  for (const [name, text] of Object.entries(files)) archive.entry({ name: `./${name}` }, text);
  archive.finalize();
  return buffer(archive);
}

const ADAPTER = { "adapter_config.json": '{"r": 1}', "adapter_model.safetensors": "w".repeat(100_000) };

test("an archive is fetched without the key, and only its adapter is kept", async () => {
  const tar = await tarOf({ ...ADAPTER, checkpoint_complete: "" });
  const storage = await proxyTo(server.url, ({ route }) =>
    route === "/signed" ? { status: 302, headers: { location: "/file" } } : { body: gzipSync(tar) },
  );
  const { backend } = await connect({
    archive: ({ route }) =>
      route.includes("sampler_weights")
        ? { status: 404 }
        : { status: 302, headers: { location: `${storage.url}/signed` } },
  });

  const files = await backend.adapterFiles("tinker://model_1/final");
  expect(storage.calls.map(({ headers }) => headers["x-api-key"])).toEqual([undefined, undefined]);
  expect(Object.entries(files).map(([name, bytes]) => [name, String(bytes)])).toEqual(Object.entries(ADAPTER));
});

test("an archive whose URL redirects to itself fails without retries", async () => {
  const storage = await proxyTo(server.url, () => ({ status: 302, headers: { location: "/signed" } }));
  const { backend } = await connect({
    archive: () => ({ status: 302, headers: { location: `${storage.url}/signed` } }),
  });
  await expect(backend.adapterFiles("tinker://model_1/final")).rejects.toThrow("redirects without end");
  expect(storage.calls).toHaveLength(1);
});

test("an archive that is cut short, is no archive or lacks the weights is refused", async () => {
  for (const broken of [(await tarOf(ADAPTER)).subarray(0, 50_000), Buffer.from("<html>".repeat(200)), Buffer.of()]) {
    await expect(adapterInArchive(broken)).rejects.toThrow("its archive is unreadable");
  }
  const configOnly = await tarOf({ "adapter_config.json": "{}" });
  await expect(adapterInArchive(configOnly)).rejects.toThrow("it has no adapter_model.safetensors");
});

test("where there are no archives, the same adapter comes from an export", async () => {
  const { backend: usual } = await connect();
  const trainer = await usual.openTrainer(fresh);
  const [, , { samplerPath }] = await Promise.all([
    trainer.forwardBackward(data),
    trainer.optimStep(adam),
    trainer.save("one"),
  ]);
  const { backend, sent } = await connect({ archive: () => ({ status: 404 }) });
  const weights = async (from) =>
    (await from.adapterFiles(samplerPath))["adapter_model.safetensors"].toString("base64");
  expect(await weights(backend)).toBe(await weights(usual));
  expect(sent("save_weights_external")).toHaveLength(1);
});

test("it waits as told on 429 and 402, and samples again when a result is lost", async () => {
  const waits = [];
  const refusals = [{ status: 429, headers: { "retry-after": "7" } }, { status: 402 }];
  const losses = [{ status: 410 }];
  const { backend, sent } = await connect(
    {
      asample: (_, forward) => refusals.shift() ?? forward(),
      retrieve_future: (_, forward) => losses.shift() ?? forward(),
    },
    { wait: async (ms) => waits.push(ms) },
  );
  expect(await (await backend.openSampler({ model })).sample(greedy)).toHaveLength(1);
  expect(waits.slice(0, 2)).toEqual([7000, 5000]);
  expect(sent("asample").map(({ json }) => json.seq_id)).toEqual([0, 0, 0, 1]);
});

test("once a request is refused nothing queued behind it is sent, and a lost model counts as a crash", async () => {
  const { backend, sent } = await connect({ forward_backward: () => ({ status: 404, body: { detail: "No model." } }) });
  const trainer = await backend.openTrainer(fresh);
  const results = await Promise.allSettled([trainer.forwardBackward(data), trainer.optimStep(adam), trainer.save("x")]);
  expect(results.map(({ reason }) => reason.code)).toEqual(Array(3).fill("backend_crashed"));
  expect([...sent("optim_step"), ...sent("save_weights")]).toEqual([]);
});

test("as on SkyRL, a retried save meets 409 and resuming takes a model first", async () => {
  const { backend } = await connect({
    save_weights: (_, forward) => forward().then(() => ({ status: 409 })),
    load_weights: ({ json }, forward) => (json.model_id ? forward() : { status: 422 }),
  });
  const trainer = await backend.openTrainer(fresh);
  const [, , { statePath }, expected] = await Promise.all([
    trainer.forwardBackward(data),
    trainer.optimStep(adam),
    trainer.save("one"),
    trainer.forward(data),
  ]);
  const resumed = await backend.openTrainer({ ...fresh, start: { statePath, optimizer: true } });
  expect(await resumed.forward(data)).toEqual(expected);
});
