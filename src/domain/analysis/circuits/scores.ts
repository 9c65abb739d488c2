import { range } from "../../collections.ts";
import type { Figure, FigureOf } from "../figure.ts";
import type { Matrix } from "../nd-array.ts";
import type { OperationResult } from "../ops/operation.ts";
import type { ModelComponent } from "./components.ts";

const TOP = 10;

/** The name of the output that ablation's `top` option reads, which is an operation's `data.ranking`. */
export const RANKING = "ranking";

export interface RankedComponent {
  readonly component: string;
  readonly value: number;
}

export interface ScoredComponent extends ModelComponent {
  readonly value: number;
}

export type CircuitFigureText = Pick<FigureOf<"heatmap">, "title" | "caption" | "valueLabel">;

export function scored(components: readonly ModelComponent[], values: ArrayLike<number>): ScoredComponent[] {
  return components.map((component, index) => ({ ...component, value: values[index] as number }));
}

/** Sorts components from the highest score to the lowest. */
export function ranking(scores: readonly ScoredComponent[]): RankedComponent[] {
  return scores.map(({ name, value }) => ({ component: name, value })).sort((a, b) => b.value - a.value);
}

/** Returns the top and bottom of a ranking, which are small enough to store in a run's result. */
export function extremes(ranked: readonly RankedComponent[]): { top: RankedComponent[]; bottom: RankedComponent[] } {
  return { top: ranked.slice(0, TOP), bottom: ranked.slice(-TOP).reverse() };
}

/** Arranges scores with a row per layer and a column per head or MLP. Missing components are NaN. */
export function scoreTable(scores: readonly ScoredComponent[], layers: number): { columns: string[]; table: Matrix } {
  const columns = [...new Set(scores.map(({ part }) => part))].sort(
    (a, b) => Number(!a.startsWith("H")) - Number(!b.startsWith("H")),
  );
  const data = new Float32Array(layers * columns.length).fill(Number.NaN);
  for (const { layer, part, value } of scores) data[layer * columns.length + columns.indexOf(part)] = value;
  return { columns, table: { data, dims: [layers, columns.length] } };
}

export function cellsOf({ data, dims: [rows = 0, columns = 0] }: Matrix): (number | null)[][] {
  return range(rows).map((row) =>
    Array.from(data.subarray(row * columns, (row + 1) * columns), (value) => (Number.isFinite(value) ? value : null)),
  );
}

export function layerMap(table: Matrix, columns: string[], wording: CircuitFigureText): FigureOf<"heatmap"> {
  const values = cellsOf(table);
  const rows = values.map((_, layer) => String(layer));
  return { kind: "heatmap", ...wording, scale: "diverging", rowLabel: "Layer", rows, columns, values };
}

function largestBars(ranked: readonly RankedComponent[], valueLabel: string | undefined): Figure {
  const largest = ranked.toSorted((a, b) => Math.abs(b.value) - Math.abs(a.value)).slice(0, TOP);
  return {
    kind: "bars",
    title: "The largest effects",
    caption: "The strongest cells of the map, in either direction. L9H6 is head 6 of layer 9, both counted from 0.",
    valueLabel,
    bars: largest.map(({ component, value }) => ({ label: component, value })),
  };
}

/** Builds the result shared by all operations that score components: a ranking, a table and two figures. */
export function componentReport(
  scores: readonly ScoredComponent[],
  layers: number,
  wording: CircuitFigureText,
): OperationResult & { readonly data: object } {
  const ranked = ranking(scores);
  const { columns, table } = scoreTable(scores, layers);
  return {
    summary: extremes(ranked),
    data: { ranking: ranked, columns, table: cellsOf(table) },
    tensors: { table },
    figures: [layerMap(table, columns, wording), largestBars(ranked, wording.valueLabel)],
  };
}
