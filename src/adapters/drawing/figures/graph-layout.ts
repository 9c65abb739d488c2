import type { FigureOf } from "../../../domain/analysis/figure.ts";
import { largest, magnitude, showWhitespace } from "./formatting.ts";

type GraphFigureNode = FigureOf<"graph">["nodes"][number];

/** A graph node with its place in the drawing. `x` and `y` are the centre of its box. */
export interface PlacedNode extends GraphFigureNode {
  readonly text: string;
  readonly x: number;
  readonly y: number;
  readonly width: number;
}

/** A row (a layer) or a column (a token position) of the graph's grid. */
interface GridTrack {
  readonly index: number;
  readonly label: string;
  readonly start: number;
  readonly size: number;
}

export interface GraphLayout {
  readonly boxes: readonly PlacedNode[];
  readonly rows: readonly GridTrack[];
  readonly columns: readonly GridTrack[];
  readonly width: number;
  /** The height of the graph without the token labels below it. */
  readonly height: number;
}

export const BOX_HEIGHT = 18;
const LINE_HEIGHT = 24;
const ROW_GAP = 22;
const BOXES_PER_LINE = 4;
const MAX_NODES = 150;

/** Estimates a label's width in the graph's monospaced font, where East Asian characters are twice as wide. */
const widthOf = (text: string): number => 6.1 * text.replace(/[\u2e80-\uffff]/g, "..").length + 10;

/** Places layers from bottom to top and token positions from left to right, skipping any that have no node. */
export function layOutGraph(graph: FigureOf<"graph">): GraphLayout {
  const nodes = strongestNodes(graph).map((node) => ({ ...node, text: showWhitespace(node.label, 16) }));
  const pitch = (cell: typeof nodes): number => Math.max(...cell.map(({ text }) => widthOf(text))) + 14;
  const used = (key: "layer" | "position"): number[] =>
    [...new Set(nodes.map((node) => node[key]))].sort((a, b) => a - b);
  const cells = used("layer")
    .flatMap((layer) =>
      used("position").map((at) => nodes.filter((node) => node.layer === layer && node.position === at)),
    )
    .filter((cell) => cell.length > 0);

  const rows = gridTracks(used("layer").reverse(), graph.layers, 0, (layer) => {
    const fullest = Math.max(...cells.map((cell) => (cell[0]?.layer === layer ? cell.length : 0)));
    return ROW_GAP + LINE_HEIGHT * Math.ceil(fullest / BOXES_PER_LINE);
  });
  const margin = Math.max(0, ...rows.map(({ label }) => widthOf(label)));
  const columns = gridTracks(used("position"), graph.positions, margin, (position, label) => {
    const here = cells.filter((cell) => cell[0]?.position === position);
    return Math.max(widthOf(label), ...here.map((cell) => pitch(cell) * Math.min(cell.length, BOXES_PER_LINE)));
  });

  const boxes = cells.flatMap((cell) =>
    cell.map((node, i) => {
      const line = Math.floor(i / BOXES_PER_LINE);
      const inLine = Math.min(BOXES_PER_LINE, cell.length - line * BOXES_PER_LINE);
      const lines = Math.ceil(cell.length / BOXES_PER_LINE);
      const x = trackCentre(columns, node.position) + pitch(cell) * ((i % BOXES_PER_LINE) - (inLine - 1) / 2);
      const y = trackCentre(rows, node.layer) + LINE_HEIGHT * (line - (lines - 1) / 2);
      return { ...node, x: Math.round(x), y: Math.round(y), width: Math.round(widthOf(node.text)) };
    }),
  );
  return { boxes, rows, columns, width: tracksEnd(columns), height: tracksEnd(rows) };
}

function strongestNodes({ nodes, edges }: FigureOf<"graph">): readonly GraphFigureNode[] {
  const flow = new Map<string, number>();
  for (const { source, target, weight } of edges) {
    for (const id of [source, target]) flow.set(id, (flow.get(id) ?? 0) + magnitude(weight));
  }
  return largest(nodes, MAX_NODES, ({ id, role }) => (role === "logit" ? Number.MAX_VALUE : (flow.get(id) ?? 0)));
}

function gridTracks(
  indices: readonly number[],
  labels: readonly string[],
  from: number,
  sizeOf: (index: number, label: string) => number,
): GridTrack[] {
  let next = Math.ceil(from);
  return indices.map((index) => {
    const label = showWhitespace(labels[index] ?? String(index), 14);
    const lane = { index, label, start: next, size: Math.ceil(sizeOf(index, label)) };
    next += lane.size;
    return lane;
  });
}

function trackCentre(all: readonly GridTrack[], index: number): number {
  const lane = all.find((lane) => lane.index === index);
  return lane ? lane.start + lane.size / 2 : 0;
}

const tracksEnd = (all: readonly GridTrack[]): number => Math.max(0, ...all.map(({ start, size }) => start + size));
