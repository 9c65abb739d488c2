import {
  type AttributionGraph,
  type AttributionNode,
  absoluteSum,
  influences,
  restrict,
  withoutUntraced,
} from "./graph.ts";

/** An edge of an attribution graph. `source` and `target` are indices into the unpruned graph's nodes. */
export interface AttributionEdge {
  readonly source: number;
  readonly target: number;
  readonly weight: number;
  /** The influence on the logits that flows through the edge. */
  readonly influence: number;
}

/** A node left by pruning. `cumulative` is the share of influence held by it and all more influential nodes. */
export type KeptNode = AttributionNode & { readonly cumulative: number };

export interface PrunedGraph {
  readonly nodes: ReadonlyMap<number, KeptNode>;
  /** The edges, most influential first. */
  readonly edges: readonly AttributionEdge[];
}

/** The shares of influence that the kept nodes, and then the kept edges, must cover. */
export interface PruningThresholds {
  readonly nodes: number;
  readonly edges: number;
}

export function prune(full: AttributionGraph, thresholds: PruningThresholds): PrunedGraph {
  const graph = withoutUntraced(full);
  const influence = influences(graph);
  const sources = graph.nodes.flatMap((node, index) =>
    node.type === "logit" ? [] : [{ index, influence: influence[index] as number }],
  );
  const ranked = rank(sources);
  const chosen = new Set(covering(ranked, thresholds.nodes).map(({ index }) => index));
  const isEnd = (index: number): boolean => ["embedding", "logit"].includes(graph.nodes[index]?.type ?? "");
  const smaller = restrict(graph, (index) => chosen.has(index) || isEnd(index));
  const edges = withoutLooseEnds(graph.nodes, covering(rank(edgesOf(smaller)), thresholds.edges));

  const linked = new Set(edges.map(({ source }) => source));
  const cumulative = new Map(ranked.map(({ item, upTo }) => [item.index, upTo]));
  const nodes = new Map<number, KeptNode>();
  graph.nodes.forEach((node, index) => {
    if (linked.has(index) || isEnd(index)) nodes.set(index, { ...node, cumulative: cumulative.get(index) ?? 1 });
  });
  return { nodes, edges };
}

function edgesOf(graph: AttributionGraph): AttributionEdge[] {
  const influence = influences(graph);
  const edges: AttributionEdge[] = [];
  for (const [target, weights] of graph.incoming) {
    const perUnit = (influence[target] as number) / absoluteSum(weights);
    weights.forEach((weight, source) => {
      if (weight !== 0) edges.push({ source, target, weight, influence: Math.abs(weight) * perUnit });
    });
  }
  return edges;
}

/** An item of a ranking, with the share of total influence held by it and the items ranked above it. */
interface CumulativeShare<Item> {
  readonly item: Item;
  readonly upTo: number;
}

function rank<Item extends { readonly influence: number }>(items: readonly Item[]): CumulativeShare<Item>[] {
  const sorted = items.filter(({ influence }) => influence > 0).sort((a, b) => b.influence - a.influence);
  const total = sorted.reduce((sum, { influence }) => sum + influence, 0);
  let sum = 0;
  return sorted.map((item) => {
    sum += item.influence;
    return { item, upTo: sum / total };
  });
}

/** Returns the shortest prefix of a ranking that holds `share` of the influence. */
function covering<Item>(ranked: readonly CumulativeShare<Item>[], share: number): Item[] {
  return ranked.slice(0, ranked.findIndex(({ upTo }) => upTo >= share) + 1).map(({ item }) => item);
}

/** Repeatedly removes the features that have no incoming or no outgoing edge, until none is left. */
function withoutLooseEnds(
  nodes: readonly AttributionNode[],
  edges: readonly AttributionEdge[],
): readonly AttributionEdge[] {
  const feeding = new Set(edges.map(({ source }) => source));
  const fed = new Set(edges.map(({ target }) => target));
  const holds = (index: number): boolean => nodes[index]?.type !== "feature" || (feeding.has(index) && fed.has(index));
  const kept = edges.filter(({ source, target }) => holds(source) && holds(target));
  return kept.length === edges.length ? edges : withoutLooseEnds(nodes, kept);
}
