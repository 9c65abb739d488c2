import { mkdirSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { tinyModelFiles } from "../../../src/adapters/engine/builtin-tiny.ts";
import { TinkerBackend } from "../../../src/adapters/tinker/client/tinker-backend.ts";
import { parseTinkerPath } from "../../../src/adapters/tinker/wire/paths.ts";
import { project } from "../../adapters/cli/run-cli.ts";
import { datumOf, relativeError } from "../../adapters/engine/support.ts";
import { ScratchEngine } from "../../support/engine.ts";
import { logprobsOf, TOKENS } from "../../support/export.ts";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";
import { installSkyrl, serveSkyrl } from "../support/skyrl.ts";

const program = await installSkyrl();

test.skipIf(!program)("SkyRL trains, evaluates, resumes and exports (needs micromamba)", async () => {
  const cli = project();
  const source = cli.path("tiny");
  const files = tinyModelFiles();
  // SkyRL has no default for the type.
  files["config.json"] = JSON.stringify({ ...JSON.parse(files["config.json"]), dtype: "float32" });
  mkdirSync(source);
  for (const [name, content] of Object.entries(files)) writeFileSync(cli.path(`tiny/${name}`), content);
  const url = await serveSkyrl(program, source);
  const models = { tiny: { model: source }, untrained: { provider: "sky", model: source } };
  const config = { providers: { sky: { type: "tinker", base_url: url } }, models };
  writeFileSync(cli.path("tunesmith.yaml"), JSON.stringify(config));
  const api = await serve({ configFile: cli.path("tunesmith.yaml") });
  await api.upload("pets", PETS_CSV);

  const spec = { ...PETS_SFT, base_model: "tiny", epochs: 20, save_every: 30 };
  const [remote, local] = await Promise.all([api.run({ ...spec, backend: "sky" }), api.run({ ...spec, max_steps: 1 })]);
  expect(remote).toMatchObject({ error: null, spec: { backend: "sky" }, result: { steps: 60 } });
  // Before the first update both are the base model, so they must see the same tokens and the same loss.
  const [[first], [expected]] = [await api.list(remote.id, "metrics"), await api.list(local.id, "metrics")];
  expect(first.num_tokens).toBe(expected.num_tokens);
  expect(first.train_mean_nll).toBeCloseTo(expected.train_mean_nll, 4);
  expect(remote.result.train_mean_nll).toBeLessThan(first.train_mean_nll / 20);

  const before = await api.run({ ...PETS_EVAL, model: "untrained" });
  const after = await api.run({ ...PETS_EVAL, model: remote.result.model });
  expect(before.result.scores.exact).toMatchObject({ mean: 0, n: 24 });
  expect(after.result.scores.exact).toMatchObject({ mean: 1, n: 24 });

  const client = new TinkerBackend({ name: "sky", baseUrl: url, protocolVersion: "0.27.0", warn: console.warn });
  const engine = new ScratchEngine({ precision: "fp32" });
  onTestFinished(() => Promise.all([client.close(), engine.close()]).then(() => {}));
  const model = { source };
  const [halfway, final] = await api.list(remote.id, "checkpoints");
  const sampled = async (samplerPath) => (await client.openSampler({ model, samplerPath })).logprobs(TOKENS);

  // As SkyRL does five minutes after a run ends. Its checkpoints must outlive that.
  await fetch(`${url}/api/v1/unload_model`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ model_id: parseTinkerPath(final.sampler_path).modelId }),
  });
  const theirs = await sampled(final.sampler_path);
  await cli.json("export", final.model, cli.path("merged"), "--format", "merged", "--server", api.url);
  const merged = relativeError(await logprobsOf(engine, cli.path("merged")), theirs);

  const resumed = await client.openTrainer({
    owner: "e",
    model,
    start: { statePath: final.state_path, optimizer: true },
  });
  const forward = async () => (await resumed.forward([datumOf(TOKENS)])).logprobs[0];
  expect(relativeError(await forward(), theirs)).toBeLessThan(1e-4);
  expect(relativeError(await sampled(halfway.sampler_path), theirs)).toBeGreaterThan(1e-2);

  // Sampling an earlier checkpoint must not take a model that is still training back to it.
  const { samplerPath: earlier } = await resumed.save("earlier");
  await resumed.forwardBackward([datumOf(TOKENS)]);
  await resumed.optimStep({ learningRate: 0.01, beta1: 0.9, beta2: 0.95, eps: 1e-8, weightDecay: 0, gradClipNorm: 0 });
  const later = await forward();
  expect(relativeError(await sampled(earlier), later)).toBeGreaterThan(1e-2);
  expect(await forward()).toEqual(later);

  console.log({ first: [first.train_mean_nll, expected.train_mean_nll], last: remote.result.train_mean_nll, merged });
  expect(merged).toBeLessThan(1e-4);
});
