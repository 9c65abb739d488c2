import { beforeAll, describe, expect, it } from "vitest";
import { attribute } from "../../../../src/domain/analysis/graphs/attribute.ts";
import { findCircuitTracer } from "../../../../src/domain/analysis/graphs/circuit-tracer.ts";
import { influences } from "../../../../src/domain/analysis/graphs/graph.ts";
import { dot, sliceOf, zeros } from "../../../../src/domain/analysis/nd-array.ts";
import { loadFixture, relativeError } from "../../../adapters/engine/support.ts";
import { configYaml, layerTensors } from "./support.ts";

const tokens = [0, 11, 25, 7, 11];
const limits = { features: 1000, logits: { count: 3, probability: 1 } };
const work = { signal: new AbortController().signal, progress: async () => {} };
const LAYERS = [0, 1];
const mlpOut = (layer) => `blocks.${layer}.hook_mlp_out`;
const row = (matrix, index) => sliceOf(matrix, index).data;
const sum = (values) => values.reduce((a, b) => a + b, 0);
const combine = (a, b, sign) => ({ dims: a.dims, data: a.data.map((value, i) => value + sign * b.data[i]) });

describe.each([
  { norm: "LayerNorm", fixture: "gpt2", input: "ln2.hook_normalized", reads: "mlp.hook_in", skip: false },
  { norm: "RMSNorm", fixture: "qwen3", input: "ln2.hook_normalized", reads: "ln2.hook_normalized", skip: false },
  { norm: "RMSNorm and skip paths", fixture: "qwen3", input: "mlp.hook_in", reads: "mlp.hook_in", skip: true },
  { norm: "LayerNorm and skip paths", fixture: "gpt2", input: "hook_resid_mid", reads: "hook_resid_mid", skip: true },
])("a graph with $norm, from $input", ({ fixture, input, reads, skip }) => {
  const weights = LAYERS.map((layer) => layerTensors(layer, 16, { skip }));
  const inputs = LAYERS.map((layer) => `blocks.${layer}.${reads}`);
  let model, graph, clean, held, targets;

  beforeAll(async () => {
    const inspector = loadFixture(fixture).inspector();
    const open = await findCircuitTracer({
      read: async () => Buffer.from(configYaml({ feature_input_hook: input, activation: "topk", k: 4 })),
      readTensors: async (file) => weights[file.match(/\d+/)[0]],
    });
    model = { inspector, multiply: (a, b) => inspector.multiply(a, b), transcoders: open(inspector.structure) };
    graph = await attribute(model, tokens, limits, work);
    targets = [...graph.incoming.keys()];
    held = [
      ...LAYERS.flatMap((layer) =>
        ["attn.hook_pattern", "ln1.hook_scale", "ln2.hook_scale"].map((hook) => `blocks.${layer}.${hook}`),
      ),
      "ln_final.hook_scale",
    ];
    const read = ["hook_embed", ...held, ...inputs, ...LAYERS.map(mlpOut)];
    clean = (await inspector.run([{ tokens, read }]))[0].activations;
  });

  function skipped(layer, activations) {
    const output = zeros(tokens.length, 16);
    const { W_skip } = weights[layer];
    const x = activations[inputs[layer]];
    return W_skip ? { ...output, data: output.data.map((_, i) => dot(row(W_skip, i % 16), row(x, i >> 4))) } : output;
  }

  /** What the MLPs wrote, apart from their skip paths. */
  const written = () => LAYERS.map((layer) => combine(clean[mlpOut(layer)], skipped(layer, clean), -1));

  /** Every target's input, by forward passes alone, with the clean patterns and scales and with these MLP outputs. */
  async function frozenInputs(embeddings, outputs) {
    let trace = { activations: clean };
    // A skip path depends on the layers below it, so each pass settles one more.
    for (let pass = 0; pass <= (skip ? LAYERS.length : 0); pass++) {
      const values = {
        ...Object.fromEntries(held.map((hook) => [hook, clean[hook]])),
        ...Object.fromEntries(LAYERS.map((l) => [mlpOut(l), combine(outputs[l], skipped(l, trace.activations), 1)])),
        hook_embed: embeddings,
      };
      const edits = Object.entries(values).map(([hook, values]) => ({ hook, type: "replace", values }));
      [trace] = await model.inspector.run([{ tokens, edits, read: inputs, logits: { positions: [-1] } }]);
    }
    const logits = trace.logits.data;
    return targets.map((target) => {
      const { type, token, layer, latent, position } = graph.nodes[target];
      if (type === "logit") return logits[token] - sum(logits) / logits.length;
      const { W_enc, b_enc } = weights[layer];
      return dot(row(W_enc, latent), row(trace.activations[inputs[layer]], position)) + b_enc.data[latent];
    });
  }

  it("predicts what ablating each feature does to later features and to the logits", async () => {
    const before = await frozenInputs(clean.hook_embed, written());
    const features = [...graph.nodes.entries()].filter(([, { type }]) => type === "feature");
    const [measured, predicted] = [
      { feature: [], logit: [] },
      { feature: [], logit: [] },
    ];
    expect(features.length).toBeGreaterThan(24);
    for (const [source, { layer, position, latent, activation }] of features) {
      const outputs = written();
      const direction = row(weights[layer].W_dec, latent);
      const output = row(outputs[layer], position);
      output.set(output.map((value, i) => value - activation * direction[i]));
      const after = await frozenInputs(clean.hook_embed, outputs);
      for (const [i, target] of targets.entries()) {
        measured[graph.nodes[target].type].push(before[i] - after[i]);
        predicted[graph.nodes[target].type].push(graph.incoming.get(target)[source] ?? 0);
      }
    }
    expect(relativeError(predicted.feature, measured.feature)).toBeLessThan(1e-4);
    expect(relativeError(predicted.logit, measured.logit)).toBeLessThan(1e-4);
  });

  it("has edges that sum, with the biases, to each feature's activation and each centred logit", async () => {
    // With every source gone there remain the model's biases and positions, the decoders' biases and the first position.
    const outputs = written();
    for (const layer of LAYERS) {
      for (let at = 1; at < tokens.length; at++) row(outputs[layer], at).set(weights[layer].b_dec.data);
    }
    const biases = await frozenInputs(zeros(tokens.length, 16), outputs);
    const logits = (await model.inspector.run([{ tokens, logits: { positions: [-1] } }]))[0].logits.data;
    const expected = targets.map((target) => {
      const { activation, token } = graph.nodes[target];
      return activation ?? logits[token] - sum(logits) / logits.length;
    });
    const totals = targets.map((target, i) => sum(graph.incoming.get(target)) + biases[i]);
    expect(relativeError(totals, expected)).toBeLessThan(1e-4);
  });

  it("spends a cap on the features that the logits depend on most", async () => {
    const capped = await attribute(model, tokens, { ...limits, features: 3 }, work);
    const isLogit = (index) => graph.nodes[index].type === "logit";
    const direct = influences({ ...graph, incoming: new Map([...graph.incoming].filter(([index]) => isLogit(index))) });
    const best = targets.filter((index) => !isLogit(index)).sort((a, b) => direct[b] - direct[a]);
    expect([...capped.incoming.keys()]).toEqual([...targets.filter(isLogit), ...best.slice(0, 3)]);
  });
});
