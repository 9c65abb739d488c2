import type { Tokens } from "../../chat/tokens.ts";
import { chunks, range } from "../../collections.ts";
import type { InspectedModel } from "../inspected-model.ts";
import { likeliestTokens } from "../logits.ts";
import { FINAL_NORM } from "../model-structure.ts";
import { addScaled, dot, type NdArray, sliceOf, transposed, zeros } from "../nd-array.ts";
import type { NamedTensors, OperationContext } from "../ops/operation.ts";
import { type AttributionGraph, type AttributionNode, influences } from "./graph.ts";
import {
  EMBEDDING,
  type HookVector,
  type ModelWithTranscoders,
  type NodeWithVectors,
  type ReplacementModel,
  replaceMlps,
} from "./replacement.ts";

/** The number of backward passes in one batch. Features are ranked again after each batch. */
const TARGETS_AT_ONCE = 16;

export interface AttributionLimits {
  readonly logits: LogitLimits;
  /** The most features whose incoming edges are traced. Each costs a backward pass. */
  readonly features: number;
}

/** Builds an attribution graph by tracing back from the likeliest tokens, then from the most influential features. */
export async function attribute(
  model: ModelWithTranscoders,
  tokens: Tokens,
  limits: AttributionLimits,
  { signal, progress }: Pick<OperationContext, "signal" | "progress">,
): Promise<AttributionGraph> {
  const replacement = await replaceMlps(model, tokens, signal);
  const { sources, logits } = replacement;
  const wired = [...sources, ...(await logitTargets(model.inspector, logits, tokens.length - 1, limits.logits))];
  const nodes = wired.map(({ node }) => node);
  const incoming = new Map<number, Float32Array>();
  const graph = { nodes, incoming };

  const indicesOf = (type: AttributionNode["type"]): number[] =>
    nodes.flatMap((node, index) => (node.type === type ? [index] : []));
  const [outputs, features] = [indicesOf("logit"), indicesOf("feature")];
  const total = outputs.length + Math.min(features.length, limits.features);
  const isWaiting = (index: number): boolean => !incoming.has(index);

  const nextTargets = (): number[] => {
    if (outputs.some(isWaiting)) return outputs.filter(isWaiting);
    const influence = influences(graph);
    return features
      .filter((index) => isWaiting(index) && (influence[index] as number) > 0)
      .sort((a, b) => (influence[b] as number) - (influence[a] as number))
      .slice(0, total - incoming.size);
  };

  for (let queue = nextTargets(); queue.length > 0; queue = nextTargets()) {
    const batch = queue.slice(0, TARGETS_AT_ONCE);
    const readings = batch.map((index) => {
      const { node, reads } = wired[index] as NodeWithVectors;
      return { ...(reads as HookVector), position: node.position };
    });
    const gradients = await linearGradients(model, replacement, readings, signal);
    for (const [row, index] of batch.entries()) {
      incoming.set(index, edgeWeights(sources.slice(0, index), gradients[row] as NamedTensors));
    }
    await progress(incoming.size, total);
  }
  return graph;
}

function edgeWeights(sources: readonly NodeWithVectors[], gradients: NamedTensors): Float32Array {
  return Float32Array.from(sources, ({ node, writes }) =>
    writes ? dot(sliceOf(gradients[writes.hook] as NdArray, node.position).data, writes.vector) : 0,
  );
}

/** A scalar to differentiate: the dot product of a vector with a hook's activation at one position. */
type GradientTarget = HookVector & { readonly position: number };

/**
 * Returns each target's gradient at the embeddings and every MLP output. With attention patterns, norm scales and MLP
 * outputs frozen the model is linear, so a gradient times a source's vector is that source's exact effect.
 */
async function linearGradients(
  { inspector, multiply }: ModelWithTranscoders,
  { tokens, layers }: ReplacementModel,
  readings: readonly GradientTarget[],
  signal: AbortSignal,
): Promise<NamedTensors[]> {
  const { hooks, width } = inspector.structure;
  const inputs = layers.map(({ hook }) => hook);
  const outputs = layers.map(({ outputHook }) => outputHook);
  const frozen = [...Object.keys(hooks).filter((hook) => /\.hook_(pattern|scale)$/.test(hook)), ...outputs];
  // Every hook that a target could use gets a seed, so that all batches share one compiled program.
  const allSeeds = readings.map(({ hook, position, vector }): NamedTensors => {
    const seeds = Object.fromEntries([...inputs, FINAL_NORM].map((name) => [name, zeros(tokens.length, width)]));
    sliceOf(seeds[hook] as NdArray, position).data.set(vector);
    return seeds;
  });
  const pass = async (): Promise<NamedTensors[]> => {
    const requests = allSeeds.map((seeds) => ({ tokens, backward: { seeds, of: [EMBEDDING, ...outputs], frozen } }));
    return (await inspector.run(requests, signal)).map(({ gradients }) => gradients);
  };

  // A transcoder's skip path is linear and so carries gradient, but the model does not contain it. Its gradient is
  // added here, from each layer's output to its input, last layer first, at the cost of one more pass per layer.
  let gradients = await pass();
  for (const { skip, hook, outputHook } of layers.toReversed()) {
    if (!skip) continue;
    const arriving = gradients.map((each) => each[outputHook] as NdArray);
    if (arriving.every(({ data }) => data.every((value) => value === 0))) continue;
    const backwards = transposed(skip);
    for (const [index, gradient] of arriving.entries()) {
      const seed = allSeeds[index]?.[hook] as NdArray;
      addScaled(seed.data, (await multiply(gradient, backwards)).data, 1);
    }
    gradients = await pass();
  }
  return gradients;
}

/** The output layer's rows are fetched this many at a time, so that it is never copied whole. */
const TOKENS_AT_ONCE = 4096;

interface LogitLimits {
  /** The likeliest tokens are traced until their total probability reaches this, or there are `count` of them. */
  readonly probability: number;
  readonly count: number;
}

/** Builds the logit nodes. Each is centred on the vocabulary's mean, as raising every logit changes no prediction. */
async function logitTargets(
  inspector: InspectedModel,
  logits: Float32Array,
  position: number,
  limits: LogitLimits,
): Promise<NodeWithVectors[]> {
  const chosen = likeliest(logits, limits);
  const { directions } = await inspector.logitDirections(chosen.map(({ token }) => token));
  const mean = await meanDirection(inspector);
  return chosen.map((choice, row) => {
    const vector = sliceOf(directions, row).data.slice();
    addScaled(vector, mean, -1);
    return { node: { type: "logit", position, ...choice }, reads: { hook: FINAL_NORM, vector } };
  });
}

function likeliest(logits: Float32Array, limits: LogitLimits): { token: number; probability: number }[] {
  let covered = 0;
  return likeliestTokens(logits, limits.count).filter(({ probability }) => {
    const needed = covered < limits.probability;
    covered += probability;
    return needed;
  });
}

async function meanDirection(inspector: InspectedModel): Promise<Float32Array> {
  const { vocabulary, width } = inspector.structure;
  const mean = new Float32Array(width);
  for (const tokens of chunks(range(vocabulary), TOKENS_AT_ONCE)) {
    const { directions } = await inspector.logitDirections(tokens);
    for (let row = 0; row < tokens.length; row++) addScaled(mean, sliceOf(directions, row).data, 1 / vocabulary);
  }
  return mean;
}
