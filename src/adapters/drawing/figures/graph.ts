import type { FigureOf } from "../../../domain/analysis/figure.ts";
import { collapsible, table } from "../blocks.ts";
import { type HtmlContent, html, type Markup } from "../markup.ts";
import { legend, signClass } from "./colour.ts";
import { formatValue, isFiniteNumber, link, note, showWhitespace, truncate, truncationNote } from "./formatting.ts";
import { BOX_HEIGHT, layOutGraph, type PlacedNode } from "./graph-layout.ts";

interface PlacedEdge {
  readonly from: PlacedNode;
  readonly to: PlacedNode;
  readonly weight: number;
}

const MAX_EDGES = 250;
const LISTED_EDGES = 20;
const ROLES: Readonly<Record<PlacedNode["role"], string>> = {
  embedding: "input token",
  feature: "feature",
  error: "unexplained",
  logit: "prediction",
};

export function layeredGraph(graph: FigureOf<"graph">): HtmlContent {
  const { boxes, rows, columns, width, height } = layOutGraph(graph);
  const byId = new Map(boxes.map((box) => [box.id, box]));
  const edges = graph.edges
    .flatMap(({ source, target, weight }) => {
      const [from, to] = [byId.get(source), byId.get(target)];
      return from && to && isFiniteNumber(weight) ? [{ from, to, weight }] : [];
    })
    .sort((a, b) => Math.abs(b.weight) - Math.abs(a.weight))
    .slice(0, MAX_EDGES);
  const strongest = Math.abs(edges[0]?.weight ?? 0) || 1;
  const curves = (some: readonly PlacedEdge[]): Markup[] => some.map((edge) => drawEdge(edge, strongest)).reverse();

  const stripes = rows.map(
    ({ label, start, size }, i) =>
      html`${i % 2 === 0 && html`<rect class="stripe" y="${start}" width="${width}" height="${size}"/>`}<text class="name" x="4" y="${start + size / 2}">${label}</text>`,
  );
  const tokens = columns.map(
    ({ label, start, size }) =>
      html`<path class="grid" d="M${start} 0v${height + 24}"/><text x="${start + size / 2}" y="${height + 12}">${label}</text>`,
  );
  // Each node holds a hidden copy of its own edges, so that CSS alone can highlight them on hover.
  const nodes = boxes.map((box) => drawNode(box, curves(edges.filter(({ from, to }) => from === box || to === box))));
  const summary = `A graph of ${boxes.length} nodes. Its strongest connections are listed below.`;
  return [
    graphLegend(boxes),
    html`<div class="scroll" tabindex="0"><svg class="graph" width="${width}" height="${height + 24}" role="group" aria-label="${summary}">${stripes}${tokens}<g class="edges">${curves(edges)}</g>${nodes}</svg></div>`,
    note("Influence flows upwards, and a thicker line is stronger. Point at a node to see only its connections."),
    truncationNote(boxes.length, graph.nodes.length, "strongest", "nodes"),
    truncationNote(edges.length, graph.edges.length, "strongest", "connections"),
    edges.length > 0 && collapsible("Strongest connections", edgeTable(edges.slice(0, LISTED_EDGES), graph)),
  ];
}

function drawEdge({ from, to, weight }: PlacedEdge, strongest: number): Markup {
  const share = Math.abs(weight) / strongest;
  const [start, end] = [from.y - BOX_HEIGHT / 2, to.y + BOX_HEIGHT / 2];
  const bend = (start + end) / 2;
  return html`<path class="edge ${signClass(weight)}" d="M${from.x} ${start}C${from.x} ${bend} ${to.x} ${bend} ${to.x} ${end}" stroke-width="${(0.7 + 3.3 * share).toFixed(1)}" opacity="${(0.2 + 0.7 * share).toFixed(2)}"/>`;
}

function drawNode({ x, y, width, text, role, label, tooltip, href }: PlacedNode, own: HtmlContent): Markup {
  const shape = html`<title>${truncate(tooltip ?? label, 300)}</title><rect x="${x - width / 2}" y="${y - BOX_HEIGHT / 2}" width="${width}" height="${BOX_HEIGHT}"/><text x="${x}" y="${y}">${text}</text>`;
  return html`<g class="node ${role}"><g class="own">${own}</g>${link(html`<g>${shape}</g>`, href)}</g>`;
}

function graphLegend(boxes: readonly PlacedNode[]): Markup {
  const sample = (shape: Markup, name: string): Markup => html`<svg aria-hidden="true">${shape}</svg>${name}`;
  const roles = Object.entries(ROLES).filter(([role]) => boxes.some((box) => box.role === role));
  return legend([
    ...roles.map(([role, name]) =>
      sample(html`<g class="node ${role}"><rect x="1" y="1" width="26" height="12"/></g>`, name),
    ),
    sample(html`<path class="edge pos" d="M0 7h28" stroke-width="2.5"/>`, "raises"),
    sample(html`<path class="edge neg" d="M0 7h28" stroke-width="2.5"/>`, "lowers"),
  ]);
}

function edgeTable(edges: readonly PlacedEdge[], { layers, positions }: FigureOf<"graph">): Markup {
  const name = ({ label, href, layer, position }: PlacedNode): Markup =>
    html`${link(showWhitespace(label), href)} <small>${layers[layer]}, at ${showWhitespace(positions[position] ?? "")}</small>`;
  const rows = edges.map(({ from, to, weight }) => [name(from), name(to), formatValue(weight)]);
  return table(["From", "To", "Weight"], rows);
}
