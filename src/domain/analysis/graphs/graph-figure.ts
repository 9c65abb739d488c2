import { formatPercent } from "../../text/quantities.ts";
import type { FigureOf } from "../figure.ts";
import type { GraphNode } from "./graph.ts";
import { type GraphSubject, nodeId } from "./neuronpedia.ts";
import type { KeptNode, PrunedGraph } from "./prune.ts";

// Past these a picture is a tangle. The file has the rest.
const INNER_NODES_DRAWN = 40;
const EDGES_DRAWN = 120;

type DrawnNode = FigureOf<"graph">["nodes"][number];

export function graphFigure(graph: PrunedGraph, subject: GraphSubject, replacementScore: number): FigureOf<"graph"> {
  const inner = [...graph.nodes]
    .filter(([, { type }]) => type === "feature" || type === "error")
    .sort(([, a], [, b]) => a.cumulative - b.cumulative)
    .map(([index]) => index);
  const hidden = new Set(inner.slice(INNER_NODES_DRAWN));
  const edges = graph.edges
    .filter(({ source, target }) => !hidden.has(source) && !hidden.has(target))
    .slice(0, EDGES_DRAWN);
  const linked = new Set(edges.flatMap(({ source, target }) => [source, target]));
  const nodes = [...graph.nodes].filter(([index, { type }]) => linked.has(index) || type === "embedding");
  const idAt = (index: number): string => nodeId(graph.nodes.get(index) as KeptNode, subject.layers);
  return {
    kind: "graph",
    title: "How the next token was chosen",
    caption:
      "Read upwards, from the prompt through features to the likeliest next tokens. An edge is how far one node " +
      "directly raises or lowers another, and an error node is what a layer's transcoder missed. " +
      `${formatPercent(replacementScore)} of the influence starts at tokens, and the rest at errors. ` +
      `The most influential ${edges.length} of ${graph.edges.length} edges are drawn.`,
    layers: ["Tokens", ...Array.from({ length: subject.layers }, (_, layer) => `Layer ${layer}`), "Output"],
    positions: [...subject.pieces],
    nodes: nodes.map(([index, node]) => ({
      id: idAt(index),
      position: node.position,
      role: node.type,
      ...describe(node, subject),
    })),
    edges: edges.map(({ source, target, weight }) => ({ source: idAt(source), target: idAt(target), weight })),
  };
}

function describe(node: GraphNode, subject: GraphSubject): Pick<DrawnNode, "layer" | "label" | "tooltip"> {
  switch (node.type) {
    case "embedding":
      return { layer: 0, label: subject.decode(node.token) };
    case "feature": {
      const tooltip = `Feature ${node.latent} of layer ${node.layer}, active at ${node.activation.toPrecision(3)}`;
      return { layer: node.layer + 1, label: String(node.latent), tooltip };
    }
    case "error":
      return { layer: node.layer + 1, label: "error", tooltip: `What the transcoder of layer ${node.layer} missed` };
    case "logit": {
      const tooltip = `Probability ${formatPercent(node.probability)}`;
      return { layer: subject.layers + 1, label: subject.decode(node.token), tooltip };
    }
  }
}
