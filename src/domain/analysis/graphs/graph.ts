import { addScaled } from "../nd-array.ts";

export type AttributionNode = { readonly position: number } & (
  | { readonly type: "embedding"; readonly token: number }
  | { readonly type: "feature"; readonly layer: number; readonly latent: number; readonly activation: number }
  /** An error node is the part of an MLP's output that its transcoder did not predict. */
  | { readonly type: "error"; readonly layer: number }
  | { readonly type: "logit"; readonly token: number; readonly probability: number }
);

export interface AttributionGraph {
  /** The nodes in topological order: embeddings, each layer's features and errors, then logits. */
  readonly nodes: readonly AttributionNode[];
  /** Maps each traced node's index to the weights of its edges from all earlier nodes, in node order. */
  readonly incoming: ReadonlyMap<number, Float32Array>;
}

export function absoluteSum(weights: Float32Array): number {
  return weights.reduce((sum, weight) => sum + Math.abs(weight), 0);
}

/**
 * Returns each node's influence on the logits. A logit divides its probability among its sources by absolute edge
 * weight, and each feature does the same with its share. This is w(I + Â + Â² + ...), summed in one reverse sweep.
 */
export function influences({ nodes, incoming }: AttributionGraph): Float32Array {
  const influence = Float32Array.from(nodes, (node) => (node.type === "logit" ? node.probability : 0));
  for (let target = nodes.length - 1; target >= 0; target--) {
    const weights = incoming.get(target);
    if (!weights) continue;
    const perUnit = (influence[target] as number) / (absoluteSum(weights) || 1);
    addScaled(influence.subarray(0, weights.length), weights.map(Math.abs), perUnit);
  }
  return influence;
}

/** Removes the edges of the nodes that `keeps` rejects. Node indices do not change. */
export function restrict({ nodes, incoming }: AttributionGraph, keeps: (index: number) => boolean): AttributionGraph {
  const mask = nodes.map((_, index) => keeps(index));
  const rows = [...incoming].filter(([target]) => mask[target]);
  return {
    nodes,
    incoming: new Map(rows.map(([target, weights]) => [target, weights.map((w, source) => (mask[source] ? w : 0))])),
  };
}

/** Disconnects untraced features, which have no incoming edges and would distort the scores and the pruning. */
export function withoutUntraced(graph: AttributionGraph): AttributionGraph {
  return restrict(graph, (index) => graph.nodes[index]?.type !== "feature" || graph.incoming.has(index));
}

function influenceOf(type: AttributionNode["type"], graph: AttributionGraph): number {
  return influences(graph).reduce((sum, value, index) => (graph.nodes[index]?.type === type ? sum + value : sum), 0);
}

/** Returns the share of influence that comes from tokens and not error nodes. 1 means features explain everything. */
export function replacementScore(graph: AttributionGraph): number {
  const traced = withoutUntraced(graph);
  const [tokens, errors] = [influenceOf("embedding", traced), influenceOf("error", traced)];
  return tokens / (tokens + errors || 1);
}

/** Returns the share of the logits' influence that ends at features left untraced by `max_features`. */
export function untracedShare(graph: AttributionGraph): number {
  const isUntraced = (index: number): boolean => graph.nodes[index]?.type === "feature" && !graph.incoming.has(index);
  const untraced = influences(graph).reduce((sum, value, index) => (isUntraced(index) ? sum + value : sum), 0);
  return untraced / influenceOf("logit", graph);
}
