import type { AttributionNode } from "./graph.ts";
import type { KeptNode, PrunedGraph, PruningThresholds } from "./prune.ts";

/** The prompt and decoder needed to label the nodes of an attribution graph. */
export interface GraphLabelContext {
  readonly prompt: string;
  /** The decoded text of each of the prompt's tokens. */
  readonly pieces: readonly string[];
  readonly layers: number;
  decode(token: number): string;
}

export interface NeuronpediaNode {
  readonly node_id: string;
  readonly jsNodeId: string;
  readonly feature: number;
  readonly feature_type: string;
  readonly layer: string;
  readonly ctx_idx: number;
  /** Neuronpedia's name for a node's label. */
  readonly clerp: string;
  readonly influence?: number;
  readonly activation?: number;
  readonly token_prob?: number;
  readonly is_target_logit?: boolean;
}

/** Converts a graph to the JSON that Neuronpedia's viewer reads. `scan` is the model's id at Neuronpedia. */
export function neuronpediaGraph(
  graph: PrunedGraph,
  subject: GraphLabelContext,
  { slug, scan, thresholds }: { slug: string; scan: string; thresholds: PruningThresholds },
): object {
  const nodes = [...graph.nodes.values()];
  const likeliest = nodes.find(({ type }) => type === "logit");
  const idAt = (index: number): string => nodeId(graph.nodes.get(index) as KeptNode, subject.layers);
  return {
    metadata: {
      slug,
      scan,
      prompt: subject.prompt,
      prompt_tokens: subject.pieces,
      node_threshold: thresholds.nodes,
      schema_version: 1,
    },
    qParams: { pinnedIds: [], supernodes: [], linkType: "both", clickedId: "", sg_pos: "" },
    nodes: nodes.map((node) => ({
      node_id: nodeId(node, subject.layers),
      jsNodeId: nodeId(node, subject.layers),
      ctx_idx: node.position,
      ...fieldsOf(node, subject),
      ...(node.type === "logit" ? { is_target_logit: node === likeliest } : { influence: node.cumulative }),
    })),
    links: graph.edges.map(({ source, target, weight }) => ({ source: idAt(source), target: idAt(target), weight })),
  };
}

/** Returns a node's id as circuit-tracer writes it, except for error nodes, whose ids there clash with features. */
export function nodeId(node: AttributionNode, layers: number): string {
  switch (node.type) {
    case "embedding":
      return `E_${node.token}_${node.position}`;
    case "feature":
      return `${node.layer}_${node.latent}_${node.position}`;
    case "error":
      return `${node.layer}_-1_${node.position}`;
    case "logit":
      return `${layers + 1}_${node.token}_${node.position}`;
  }
}

function fieldsOf(
  node: AttributionNode,
  subject: GraphLabelContext,
): Omit<NeuronpediaNode, "node_id" | "jsNodeId" | "ctx_idx"> {
  switch (node.type) {
    case "embedding":
      return { feature_type: "embedding", layer: "E", feature: node.position, clerp: "" };
    case "feature":
      return {
        // Neuronpedia uses this feature type for every kind of transcoder.
        feature_type: "cross layer transcoder",
        layer: String(node.layer),
        feature: cantorPair(node.layer, node.latent),
        clerp: "",
        activation: node.activation,
      };
    case "error":
      return { feature_type: "mlp reconstruction error", layer: String(node.layer), feature: -1, clerp: "" };
    case "logit":
      return {
        feature_type: "logit",
        layer: String(subject.layers + 1),
        feature: node.token,
        // Neuronpedia parses the token and its probability out of this label.
        clerp: `Output "${subject.decode(node.token)}" (p=${node.probability.toFixed(3)})`,
        token_prob: node.probability,
      };
  }
}

function cantorPair(a: number, b: number): number {
  return ((a + b) * (a + b + 1)) / 2 + b;
}
