import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { safetensorsFiles } from "../../../src/adapters/engine/weights/safetensors.ts";
import { configYaml, layerTensors, noise } from "../../domain/analysis/graphs/support.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";

const TINY = { kind: "analysis", model: "builtin/tiny" };
const WIDTH = 64;

test("graphs come from our transcoders or circuit-tracer's, as the JSON that Neuronpedia reads", async () => {
  const folder = join(scratchFolder(), "set");
  mkdirSync(folder);
  const api = await serve({ overrides: [`folders.published=${folder}`] });
  const spec = (options, prompts = ["a cat"]) => ({
    ...TINY,
    prompts,
    ops: [{ type: "attribution_graph", max_features: 5, max_logits: 2, ...options }],
  });
  const refusal = async (...args) => (await api.post("/v1/runs", spec(...args))).body.detail;

  const prompts = ["a cat sat", "a dog ran", "the cat ran", "the dog sat"];
  const ops = [{ type: "train_sae", every_mlp: true, latents: 16, k: 2, steps: 10, batch_size: 16 }];
  const trained = await api.run({ ...TINY, prompts, ops });
  const { id, result } = await api.run({
    ...spec({ node_threshold: 1, edge_threshold: 1 }, ["a cat", "the dog"]),
    from: trained.id,
  });
  expect(result.attribution_graph.graphs).toMatchObject([{ file: "graph-0.json" }, { file: "graph-1.json" }]);
  const [, summary] = result.attribution_graph.graphs;
  expect(summary.features.traced).toBe(5);
  expect(summary.replacement_score).toBeGreaterThan(0);
  expect(summary.replacement_score).toBeLessThan(1);

  const { metadata, qParams, nodes, links } = await api.get(
    `/v1/runs/${id}/operations/attribution_graph/files/graph-1.json`,
  );
  expect(metadata).toMatchObject({ slug: `${id}-attribution_graph-1`, scan: "builtin/tiny", prompt: "the dog" });
  expect(metadata.prompt_tokens).toEqual([..."the dog"]);
  expect(qParams).toBeTypeOf("object");
  const [text, number] = [expect.any(String), expect.any(Number)];
  for (const node of nodes) {
    expect(node).toMatchObject({
      node_id: text,
      jsNodeId: text,
      feature: number,
      layer: text,
      ctx_idx: number,
      clerp: text,
    });
  }
  expect(new Set(nodes.map(({ feature_type }) => feature_type))).toEqual(
    new Set(["embedding", "cross layer transcoder", "mlp reconstruction error", "logit"]),
  );
  const ids = nodes.map(({ node_id }) => node_id);
  expect(new Set(ids).size).toBe(ids.length);
  expect(links).toHaveLength(summary.edges);
  for (const link of links)
    expect(link).toEqual({ source: expect.toBeOneOf(ids), target: expect.toBeOneOf(ids), weight: number });
  const { figures } = await api.get(`/v1/runs/${id}/operations/attribution_graph`);
  expect(figures.map(({ kind }) => kind)).toEqual(["graph", "graph"]);

  const published = { folder: "published" };
  const configure = (config) => writeFileSync(join(folder, "config.yaml"), configYaml(config));
  const save = (layer, tensors) =>
    writeFileSync(join(folder, `layer_${layer}.safetensors`), safetensorsFiles.encode(tensors));
  const failure = async () => (await api.run(spec(published))).error.message;
  configure({ model_kind: "cross_layer_transcoder" });
  expect(await refusal(published)).toContain("cross_layer_transcoder is not supported");
  configure({ activation: "topk" });
  expect(await refusal(published)).toContain("needed when activation is topk");
  configure({});
  expect(await refusal(published, ["a"])).toContain("2 to 128 tokens");
  expect(await refusal({})).toContain("train_sae");

  // Only feature 5 can pass its threshold.
  const thresholds = { dims: [24], data: new Float32Array(24).fill(1e9).with(5, 0) };
  const b_enc = { dims: [24], data: new Float32Array(24).fill(100) };
  for (const layer of [0, 1])
    save(layer, { ...layerTensors(layer, WIDTH), b_enc, "activation_function.threshold": thresholds });
  expect((await api.run(spec(published))).result.attribution_graph.graphs[0].features.active).toBe(2 * 4);
  save(1, { ...layerTensors(1, WIDTH), W_enc: noise(1, 1, WIDTH, 24) });
  expect(await failure()).toContain("layer_1.safetensors: W_enc is [64,24]");
  save(1, layerTensors(1, 8));
  expect(await failure()).toContain("the model's width is 64");
  rmSync(join(folder, "layer_1.safetensors"));
  expect(await failure()).toContain("has no layer_1.safetensors");
});
