import type { FigureOf } from "../../../domain/analysis/figure.ts";
import { type HtmlContent, html, type Markup } from "../markup.ts";
import { type ColourPalette, paletteOver } from "./colour.ts";
import {
  formatValue,
  isFiniteNumber,
  magnitude,
  note,
  type PlottedNumber,
  showWhitespace,
  truncationNote,
} from "./formatting.ts";

type HeatmapData = Omit<FigureOf<"heatmap">, "kind">;

const MAX_SIDE = 64;
const MAX_PANELS = 512;
/** The most cells that the thumbnails of one figure may have in total. */
const MAX_THUMBNAIL_CELLS = 60_000;
const MAX_LABELLED = { panels: 12, side: 24 };

/** Neighbouring indices that are drawn as one row or column. */
type PooledIndices = readonly number[];

function poolIndices(count: number, most: number): PooledIndices[] {
  const width = Math.ceil(count / most) || 1;
  return Array.from({ length: Math.ceil(count / width) }, (_, band) =>
    Array.from({ length: Math.min(width, count - band * width) }, (_, i) => band * width + i),
  );
}

/** Returns the cell with the largest magnitude in a block. A mean would hide a single important cell. */
function strongestCell(
  values: PlottedNumber[][],
  rows: PooledIndices,
  columns: PooledIndices,
): { row: number; column: number; value: PlottedNumber } {
  let best = { row: rows[0] ?? 0, column: columns[0] ?? 0, value: null as PlottedNumber };
  for (const row of rows) {
    for (const column of columns) {
      const value = values[row]?.[column];
      if (isFiniteNumber(value) && (best.value === null || Math.abs(value) > magnitude(best.value)))
        best = { row, column, value };
    }
  }
  return best;
}

function poolingNote({ rows, columns }: Pick<HeatmapData, "rows" | "columns">, side: number): HtmlContent {
  const block = [rows, columns].map(({ length }) => Math.ceil(length / side));
  return block.some((size) => size > 1) && note(`Each cell shows the strongest of ${block.join(" × ")} values.`);
}

export function heatmap(whole: HeatmapData): HtmlContent {
  const map = whole.texts ? lastColumns(whole) : whole;
  const palette = paletteOver(map.values.flat(), map);
  return html`<div${map.texts && html` class="lettered"`}>${palette.legend}${heatmapTable(map, palette)}</div>${[
    truncationNote(map.columns.length, whole.columns.length, "last", "columns"),
    poolingNote(map, MAX_SIDE),
  ]}`;
}

/** Keeps the last columns of a heatmap with text. Text cannot be pooled, and the answer forms at the prompt's end. */
function lastColumns(map: HeatmapData): HeatmapData {
  const end = <T>(row: readonly T[]): T[] => row.slice(Math.max(0, map.columns.length - MAX_SIDE));
  return { ...map, columns: end(map.columns), values: map.values.map(end), texts: map.texts?.map(end) };
}

/** Draws a heatmap as an HTML table, so that labels size themselves and a screen reader can navigate it. */
function heatmapTable(
  { rows, columns, rowLabel, columnLabel, values, texts }: HeatmapData,
  palette: ColourPalette,
): Markup {
  const across = poolIndices(columns.length, MAX_SIDE);
  const name = (labels: readonly string[], [first = 0, ...rest]: PooledIndices, length: number): string =>
    showWhitespace(labels[first] ?? "", length) + (rest.length > 0 ? "…" : "");
  const names = across.map((band) => name(columns, band, 18));
  const body = poolIndices(rows.length, MAX_SIDE).map((band) => {
    const cells = across.map((other) => {
      const { row, column, value } = strongestCell(values, band, other);
      const text = showWhitespace(texts?.[row]?.[column] ?? "", 14);
      const tip = `${showWhitespace(rows[row] ?? "")}, ${showWhitespace(columns[column] ?? "")}: ${formatValue(value)}`;
      return html`<td class="${palette.shade(value)}" title="${tip}">${text}</td>`;
    });
    return html`<tr><th scope="row">${name(rows, band, 24)}</th>${cells}</tr>`;
  });
  const roomy = !texts && names.length <= 8;
  const upright = !texts && names.some(({ length }) => length > (roomy ? 10 : 2));
  const classes = ["map", roomy && !upright && "roomy", upright && "upright", body.length > 24 && "dense"];
  const above = columnLabel && html`<tr><th></th><th class="axis" colspan="${names.length}">${columnLabel}</th></tr>`;
  const head = names.map((text) => html`<th scope="col"><span>${text}</span></th>`);
  return html`<div class="scroll" tabindex="0"><table class="${classes.filter(Boolean).join(" ")}"><thead>${above}<tr><th class="axis">${rowLabel}</th>${head}</tr></thead><tbody>${body}</tbody></table></div>`;
}

export function heatmapPanels(maps: FigureOf<"heatmaps">): HtmlContent {
  const panels = maps.panels.slice(0, MAX_PANELS);
  const values = panels.flatMap((panel) => panel.values.flat());
  const palette = paletteOver(values, maps);
  const roomy =
    panels.length <= MAX_LABELLED.panels && Math.max(maps.rows.length, maps.columns.length) <= MAX_LABELLED.side;
  const side = Math.min(MAX_SIDE, Math.floor(Math.sqrt(MAX_THUMBNAIL_CELLS / panels.length)));
  const drawn = panels.map(({ title, values }) => {
    const map = { ...maps, values };
    return html`<div><b>${title}</b>${roomy ? heatmapTable(map, palette) : thumbnail(title, map, side, palette)}</div>`;
  });
  return [
    palette.legend,
    html`<div class="panels ${roomy ? "large" : "small"}">${drawn}</div>`,
    !roomy && [
      axisLabelsNote(`${maps.rowLabel ?? "Rows"}, from the top`, maps.rows),
      axisLabelsNote(`${maps.columnLabel ?? "Columns"}, from the left`, maps.columns),
      poolingNote(maps, side),
    ],
    truncationNote(panels.length, maps.panels.length, "first", "maps"),
  ];
}

function axisLabelsNote(name: string, labels: readonly string[]): Markup {
  const shown = labels.slice(0, MAX_SIDE).map((label) => html`<code>${showWhitespace(label)}</code>`);
  return note([name, ": ", shown, labels.length > MAX_SIDE && "…"]);
}

/** Draws a small heatmap with one SVG path for each shade, which is far less markup than an element for each cell. */
function thumbnail(
  title: string,
  { rows, columns, values }: HeatmapData,
  side: number,
  palette: ColourPalette,
): Markup {
  const [down, across] = [poolIndices(rows.length, side), poolIndices(columns.length, side)];
  const outlines = new Map<string, string>();
  for (const [y, band] of down.entries()) {
    for (const [x, other] of across.entries()) {
      const { value } = strongestCell(values, band, other);
      const shade = palette.shade(value);
      if (value !== null) outlines.set(shade, `${outlines.get(shade) ?? ""}M${x} ${y}h1v1h-1z`);
    }
  }
  const paths = Array.from(outlines, ([shade, outline]) => html`<path class="${shade}" d="${outline}"/>`);
  return html`<svg viewBox="0 0 ${across.length} ${down.length}" preserveAspectRatio="none" role="img" aria-label="${title}">${paths}</svg>`;
}
