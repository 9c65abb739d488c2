import type { Figure } from "../../../domain/analysis/figure.ts";
import type { StoredOperation } from "../../../domain/analysis/report.ts";
import { collapsible, definitionList } from "../blocks.ts";
import { type HtmlContent, html, type Markup } from "../markup.ts";
import { formatValue, truncate } from "./formatting.ts";
import { layeredGraph } from "./graph.ts";
import { heatmap, heatmapPanels } from "./heatmap.ts";
import { barChart, linePlot, scatterPlot } from "./plots.ts";
import { colouredTokens, dataTable } from "./tokens-and-tables.ts";

export function drawFigure(figure: Figure): Markup {
  return html`<figure><figcaption><h3>${figure.title}</h3><p class="muted">${figure.caption}</p></figcaption>${figureBody(figure)}</figure>`;
}

function figureBody(figure: Figure): HtmlContent {
  switch (figure.kind) {
    case "findings":
      return html`<ul class="card findings">${figure.items.map((item) => html`<li>${item}</li>`)}</ul>`;
    case "heatmap":
      return heatmap(figure);
    case "heatmaps":
      return heatmapPanels(figure);
    case "tokens":
      return colouredTokens(figure);
    case "bars":
      return barChart(figure);
    case "lines":
      return linePlot(figure);
    case "scatter":
      return scatterPlot(figure);
    case "table":
      return dataTable(figure);
    case "graph":
      return layeredGraph(figure);
  }
}

export const TOKEN_SYMBOLS_NOTE =
  "In a token, · is a space, ↵ a line break and → a tab. Point at a cell or a token to see its value.";

/** Draws the result of one analysis operation: its figures, then its summary. */
export function drawOperation({ summary, figures }: Pick<StoredOperation, "summary" | "figures">): Markup {
  const pairs = Object.entries(summary).map(([key, value]) => [key, formatSummaryValue(value)] as const);
  return html`${figures.map(drawFigure)}${pairs.length > 0 && collapsible("Summary", definitionList(pairs), { open: figures.length === 0 })}`;
}

export function operationTitle(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

function formatSummaryValue(value: unknown): string {
  if (typeof value === "number" && !Number.isInteger(value)) return formatValue(value);
  return truncate(typeof value === "string" ? value : JSON.stringify(value), 600);
}
