import { expect, onTestFinished, test } from "vitest";
import { decodePassPosition } from "../../../src/adapters/tinker/wire/passes.ts";
import { TOKENS } from "../../../src/app/tokens.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { proxyTo } from "../../support/proxy.ts";
import { serve } from "../../support/service.ts";
import { tinkerClient } from "../../support/tinker-client.ts";

const SFT = { ...PETS_SFT, epochs: 4, test_size: 4, eval_every: 5, save_every: 4 };

const provider = (url) => `providers.cluster={type: tinker, base_url: "${url}"}`;
const untimed = (metrics) => metrics.map(({ "time/total": _, ...rest }) => rest);

/** A service that reaches one server in two ways, through a proxy and directly, by our client without its waits. */
async function laptop(handle) {
  const { url } = await serve();
  const proxy = await proxyTo(url, handle);
  const backends = new Map([
    ["proxied", tinkerClient(proxy.url)],
    ["direct", tinkerClient(url)],
  ]);
  const api = await serve({ rebind: (container) => container.rebind(TOKENS.backends).toConstantValue(backends) });
  onTestFinished(() => Promise.all(Array.from(backends.values(), (backend) => backend.close())));
  await api.upload("pets", PETS_CSV);
  /** The bytes of each checkpoint's adapter. */
  async function weightsOf({ id, spec }) {
    const paths = (await api.list(id, "checkpoints")).map(({ sampler_path }) => sampler_path);
    const adapters = await Promise.all(paths.map((path) => backends.get(spec.backend).adapterFiles(path)));
    return adapters.map((files) => Buffer.from(files["adapter_model.safetensors"]).toString("base64"));
  }
  return { ...api, weightsOf, calls: proxy.calls };
}

test("with only `backend` changed, training and evaluation give the local results", async () => {
  const cluster = await serve();
  const api = await serve({ overrides: [provider(cluster.url)] });
  await api.upload("pets", PETS_CSV);
  const replies = async (spec, service = api) => {
    const { id, error } = await service.run({ ...PETS_EVAL, ...spec });
    expect(error).toBeNull();
    return (await service.list(id, "samples")).map(({ output }) => output);
  };

  await api.run(SFT);
  expect(await api.run({ ...SFT, backend: "cluster" })).toMatchObject({ error: null, result: { steps: 12 } });
  expect(untimed(await api.list("e002", "metrics"))).toEqual(untimed(await api.list("e001", "metrics")));
  const [untrained, trained] = [await replies({}), await replies({ model: "e001-final" })];
  expect(trained).not.toEqual(untrained);
  expect(await replies({ backend: "cluster" })).toEqual(untrained);
  expect(await replies({ model: "e002-final" })).toEqual(trained);

  const { sampler_path: path } = (await api.list("e002", "checkpoints")).at(-1);
  const name = `builtin/tiny::${(await api.get("/v1/runs/e002")).spec.renderer}::${path}`;
  expect(await replies({ model: name })).toEqual(trained);
  const other = await serve({ overrides: [provider(cluster.url), `models.pets={model: "${name}"}`] });
  await other.upload("pets", PETS_CSV);
  expect(await replies({ model: "pets" }, other)).toEqual(trained);

  for (const [spec, detail] of [
    [{ ...SFT, backend: "cluster", lora_alpha: 16 }, "always uses 32"],
    [{ ...SFT, backend: "cluster", base_model: "tiny" }, "serves: builtin/tiny"],
    [{ ...PETS_EVAL, model: "e001-final", backend: "cluster" }, 'is on "local"'],
    [{ ...PETS_EVAL, model: path }, "Write base_model::renderer::tinker://"],
    [{ ...PETS_EVAL, model: `builtin/tiny::qwen::${path}` }, 'no renderer "qwen"'],
    [{ ...PETS_EVAL, model: `/some/folder::${path}` }, "neither a Hub id"],
  ]) {
    expect((await api.post("/v1/runs", spec)).body).toMatchObject({
      status: 422,
      detail: expect.stringContaining(detail),
    });
  }
  expect((await api.run({ ...PETS_EVAL, model: `${name}x` })).error.message).toContain(`include: ${path}`);
});

test("through a faulty proxy, a run ends with the same weights and metrics as a clean one", async () => {
  const faults = {
    "too many requests": () => ({ status: 429 }),
    unavailable: () => ({ status: 503 }),
    timeout: () => ({ status: 408 }),
    "dropped connection": () => undefined,
    "lost reply": (forward) => forward().then(() => undefined),
    "reply replaced by a 502": (forward) => forward().then(() => ({ status: 502 })),
    "half a reply": (forward) => forward().then((reply) => ({ ...reply, cut: true })),
  };
  // Each route has a seeded stream of its own, so its faults do not depend on how routes interleave.
  const streams = new Map();
  const met = new Set();
  const api = await laptop(({ route }, forward) => {
    const kind = route.split(/[/?]/)[0];
    const state = ((streams.get(kind) ?? kind.length * 7919) * 48271) % (2 ** 31 - 1);
    streams.set(kind, state);
    const [name, fault] = Object.entries(faults)[state % 17] ?? [];
    if (!fault) return forward();
    met.add(name).add(`${kind}: ${name}`);
    return fault(forward);
  });

  const clean = await api.run({ ...SFT, epochs: 10, backend: "direct" });
  const troubled = await api.run({ ...SFT, epochs: 10, backend: "proxied" });
  expect(troubled).toMatchObject({ status: "succeeded", warnings: [] });
  expect(untimed(await api.list(troubled.id, "metrics"))).toEqual(untimed(await api.list(clean.id, "metrics")));
  const weights = await api.weightsOf(clean);
  expect(new Set(weights).size).toBe(8);
  expect(await api.weightsOf(troubled)).toEqual(weights);
  const doubledIfMishandled = ["forward_backward: lost reply", "optim_step: lost reply"];
  expect([...met]).toEqual(expect.arrayContaining([...Object.keys(faults), ...doubledIfMishandled]));
});

test("the next step is sent before the last one's result is in, yet each checkpoint resumes exactly", async () => {
  let onSecondStep;
  const secondStepSent = new Promise((resolve) => {
    onSecondStep = resolve;
  });
  let passes = 0;
  const api = await laptop(async ({ route, bytes }, forward) => {
    if (route === "forward_backward" && decodePassPosition(bytes).seqId === 3) onSecondStep();
    if (route === "forward_backward" && ++passes === 7) return { status: 404, body: { detail: "Restarted." } };
    // A loop that waited for the first step's result would never get it.
    if (route === "retrieve_future" && passes > 0) await secondStepSent;
    return forward();
  });

  const clean = await api.run({ ...SFT, test_size: 0, backend: "direct" });
  const resumed = await api.run({ ...SFT, test_size: 0, backend: "proxied" });
  expect(resumed).toMatchObject({ status: "succeeded", warnings: [expect.stringContaining("Restarted.")] });
  expect(api.calls.filter(({ route }) => route === "load_weights")).toHaveLength(1);
  expect(untimed(await api.list(resumed.id, "metrics"))).toEqual(untimed(await api.list(clean.id, "metrics")));
  expect(await api.weightsOf(resumed)).toEqual(await api.weightsOf(clean));
});
