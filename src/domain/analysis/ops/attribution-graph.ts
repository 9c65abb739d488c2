import { z } from "zod";
import { formatPercent } from "../../text/quantities.ts";
import { invalidSpec } from "../../validation.ts";
import type { Figure, FigureOf } from "../figure.ts";
import { attribute } from "../graphs/attribute.ts";
import { findCircuitTracer } from "../graphs/circuit-tracer.ts";
import { type AttributionNode, replacementScore, untracedShare } from "../graphs/graph.ts";
import { type GraphLabelContext, neuronpediaGraph, nodeId } from "../graphs/neuronpedia.ts";
import { type KeptNode, type PrunedGraph, prune } from "../graphs/prune.ts";
import type { TranscoderSet } from "../graphs/transcoders.ts";
import type { SparseDictionary } from "../sae/dictionary.ts";
import {
  checkSource,
  type DictionarySource,
  loadDictionaries,
  multiplyOn,
  sourceInputs,
  sourceOptions,
} from "../sae/load.ts";
import {
  type AnalysisValidationContext,
  defineOperation,
  type OperationContext,
  operationOptions,
} from "./operation.ts";

// Prompts are limited because a graph takes hundreds of backward passes, and has nodes at every layer and position.
const MAX_PROMPTS = 20;
const MAX_TOKENS = 128;

interface GraphSummary {
  readonly file: string;
  readonly replacement_score: number;
  readonly untraced_share: number;
  readonly features: { readonly active: number; readonly traced: number; readonly kept: number };
  readonly edges: number;
}

const share = z.number().gt(0).max(1);

export const attributionGraph = defineOperation({
  options: operationOptions("attribution_graph", {
    ...sourceOptions,
    max_features: z
      .int()
      .positive()
      .default(256)
      .describe("How many features to trace back, the most influential first"),
    max_logits: z.int().positive().max(100).default(10).describe("The most next tokens to explain"),
    logit_probability: share.default(0.95).describe("Explain the likeliest next tokens up to this total probability"),
    node_threshold: share.default(0.8).describe("The share of influence that the kept nodes hold"),
    edge_threshold: share.default(0.98).describe("The share of influence that the kept edges carry"),
    neuronpedia_model: z.string().min(1).optional().describe("The model's id at Neuronpedia. By default its name here"),
  }),
  inputs: sourceInputs,

  async check(options, checkContext) {
    checkSizes(checkContext);
    if (!(await circuitTracerFolder(options, checkContext))) await checkSource(options, checkContext);
  },

  async run(options, context) {
    const { cases, inspector, tokenizer, folder, signal } = context;
    const model = { inspector, multiply: multiplyOn(context), transcoders: await openTranscoders(options, context) };
    const limits = {
      features: options.max_features,
      logits: { count: options.max_logits, probability: options.logit_probability },
    };
    const thresholds = { nodes: options.node_threshold, edges: options.edge_threshold };
    const decode = (token: number): string => tokenizer.decode([token]);
    const graphs: GraphSummary[] = [];
    const figures: Figure[] = [];

    for (const [index, { text, tokens, pieces }] of cases.entries()) {
      const progress = (done: number, total: number): Promise<void> =>
        context.progress(index * total + done, cases.length * total);
      const graph = await attribute(model, tokens, limits, { signal, progress });
      const pruned = prune(graph, thresholds);
      const score = replacementScore(graph);

      const subject = { prompt: text, pieces, layers: inspector.structure.layers, decode };
      const slug = `${context.runId}-${context.name}-${index}`;
      const scan = options.neuronpedia_model ?? context.model;
      const file = `graph-${index}.json`;
      await folder.write(file, JSON.stringify(neuronpediaGraph(pruned, subject, { slug, scan, thresholds })));
      figures.push(graphFigure(pruned, subject, score));
      graphs.push({
        file,
        replacement_score: score,
        untraced_share: untracedShare(graph),
        features: {
          active: countFeatures(graph.nodes),
          traced: countFeatures(graph.nodes.filter((_, node) => graph.incoming.has(node))),
          kept: countFeatures([...pruned.nodes.values()]),
        },
        edges: pruned.edges.length,
      });
    }
    return { summary: { graphs }, figures, files: graphs.map(({ file }) => file) };
  },
});

function countFeatures(nodes: readonly AttributionNode[]): number {
  return nodes.filter(({ type }) => type === "feature").length;
}

function checkSizes({ cases }: AnalysisValidationContext): void {
  if (cases.length > MAX_PROMPTS) {
    const message = `Each prompt gets a graph, so give at most ${MAX_PROMPTS}, not ${cases.length}. For a dataset, set \`limit\`. To train transcoders on more, do that in a run of its own and name it in \`from\`.`;
    throw invalidSpec(message);
  }
  const unfit = cases.find(({ tokens }) => tokens.length < 2 || tokens.length > MAX_TOKENS);
  if (!unfit) return;
  const message = `A graph needs a prompt of 2 to ${MAX_TOKENS} tokens, and ${unfit.where} has ${unfit.tokens.length}.`;
  throw invalidSpec(message);
}

async function circuitTracerFolder(
  { folder, from }: DictionarySource,
  checkContext: AnalysisValidationContext,
): ReturnType<typeof findCircuitTracer> {
  return folder !== undefined && from === undefined ? findCircuitTracer(checkContext.configured(folder)) : undefined;
}

async function openTranscoders(source: DictionarySource, context: OperationContext): Promise<TranscoderSet> {
  const { structure } = context.inspector;
  const open = await circuitTracerFolder(source, context);
  if (open) return open(structure);
  const dictionaries = await loadDictionaries(source, context);
  if (dictionaries.length === structure.layers) return async (layer) => dictionaries[layer] as SparseDictionary;
  throw invalidSpec(
    `A graph needs a transcoder for each of the model's ${structure.layers} layers, and was given ${dictionaries.map(({ hook }) => hook).join(", ")}. Train them with every_mlp: true.`,
  );
}

// A drawing with more nodes or edges than this is unreadable. The graph's JSON file has them all.
const INNER_NODES_DRAWN = 40;
const EDGES_DRAWN = 120;

type DrawnNode = FigureOf<"graph">["nodes"][number];

function graphFigure(graph: PrunedGraph, subject: GraphLabelContext, replacementScore: number): FigureOf<"graph"> {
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
      ...labelNode(node, subject),
    })),
    edges: edges.map(({ source, target, weight }) => ({ source: idAt(source), target: idAt(target), weight })),
  };
}

function labelNode(node: AttributionNode, subject: GraphLabelContext): Pick<DrawnNode, "layer" | "label" | "tooltip"> {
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
