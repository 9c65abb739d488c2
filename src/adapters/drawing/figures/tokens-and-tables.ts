import type { FigureOf } from "../../../domain/analysis/figure.ts";
import { type HtmlContent, html } from "../markup.ts";
import { type ColourPalette, paletteOver } from "./colour.ts";
import { formatValue, link, magnitude, showWhitespace, truncate, truncationNote } from "./formatting.ts";

const MAX_ROWS = 100;
const MAX_TOKENS = 6000;

export function colouredTokens(figure: FigureOf<"tokens">): HtmlContent {
  const rows = figure.rows.slice(0, MAX_ROWS);
  const values = rows.flatMap(({ tokens }) => tokens.map(({ value }) => value));
  const palette = paletteOver(values, figure);
  const length = values.length > MAX_TOKENS ? Math.floor(MAX_TOKENS / rows.length) : MAX_TOKENS;
  const drawn = rows.map(
    ({ label, tokens }) =>
      html`<p class="tokens">${label && html`<small>${truncate(label, 200)}</small>`}${tokenWindow(tokens, length, palette)}</p>`,
  );
  return [
    html`<div class="lettered">${palette.legend}${drawn}</div>`,
    truncationNote(rows.length, figure.rows.length, "first", "rows"),
  ];
}

/** Draws at most `length` tokens, centred on the token with the largest magnitude. */
function tokenWindow(
  tokens: FigureOf<"tokens">["rows"][number]["tokens"],
  length: number,
  palette: ColourPalette,
): HtmlContent {
  const strongest = tokens.reduce(
    (best, { value }, i) => (magnitude(value) > magnitude(tokens[best]?.value) ? i : best),
    0,
  );
  const start = Math.max(0, Math.min(strongest - Math.floor(length / 2), tokens.length - length));
  const gap = (count: number): HtmlContent => count > 0 && html`<em>… ${formatValue(count)} more …</em>`;
  const drawn = tokens.slice(start, start + length).map(({ text, value, tooltip }) => {
    const tip = truncate(tooltip ?? formatValue(value), 300);
    return html`<code class="${palette.shade(value)}" title="${tip}">${showWhitespace(text)}</code>${text.endsWith("\n") && html`<br>`}`;
  });
  return [gap(start), drawn, gap(tokens.length - start - length)];
}

const MAX_TABLE_ROWS = 200;
const MAX_CELL_TOKENS = 40;

/** Draws a table with text columns aligned left and number columns aligned right. */
export function dataTable({ columns, rows }: FigureOf<"table">): HtmlContent {
  const shown = rows.slice(0, MAX_TABLE_ROWS);
  const aligned = columns.map((_, i) => shown.some((row) => typeof row[i] === "number") && html` class="number"`);
  const head = columns.map((name, i) => html`<th scope="col"${aligned[i]}>${name}</th>`);
  const body = shown.map(
    (row) => html`<tr>${row.map((cell, i) => html`<td${aligned[i]}>${cellContent(cell)}</td>`)}</tr>`,
  );
  return [
    html`<div class="scroll" tabindex="0"><table class="data"><thead><tr>${head}</tr></thead><tbody>${body}</tbody></table></div>`,
    truncationNote(shown.length, rows.length, "first", "rows"),
  ];
}

function cellContent(cell: FigureOf<"table">["rows"][number][number]): HtmlContent {
  if (typeof cell === "string") return truncate(cell, 400);
  // An integer may be an id, so it is shown without a thousands separator.
  if (cell === null || typeof cell === "number") return Number.isInteger(cell) ? cell : formatValue(cell);
  if ("href" in cell) return link(truncate(cell.text, 400), cell.href);
  return [
    cell.tokens.slice(0, MAX_CELL_TOKENS).map((token) => html`<code>${showWhitespace(token)}</code>`),
    cell.tokens.length > MAX_CELL_TOKENS && "…",
  ];
}
