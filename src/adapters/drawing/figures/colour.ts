import type { FigureOf } from "../../../domain/analysis/figure.ts";
import { type HtmlContent, html, type Markup } from "../markup.ts";
import { formatValue, isFiniteNumber, type PlottedNumber } from "./formatting.ts";

export interface ColourPalette {
  /** Returns CSS classes for a value, because inline styles are forbidden and the theme decides the colours. */
  shade(value: PlottedNumber | undefined): string;
  readonly legend: Markup;
}

/** The number of steps between no colour and full colour in a palette. */
export const SHADES = 16;

export const signClass = (value: number): string => (value < 0 ? "neg" : "pos");

/** Returns a palette for the values. A diverging one is symmetric, so equal intensity means equal magnitude. */
export function paletteOver(
  values: readonly PlottedNumber[],
  { scale, valueLabel }: Pick<FigureOf<"heatmap">, "scale" | "valueLabel">,
): ColourPalette {
  const known = values.filter(isFiniteNumber);
  const least = known.reduce((a, b) => Math.min(a, b), 0);
  const most = known.reduce((a, b) => Math.max(a, b), 0);
  const diverges = scale === "diverging";
  const origin = diverges ? 0 : least;
  const reach = Math.max(most - origin, origin - least);

  const classes = (step: number): string => `${signClass(step)} s${Math.abs(step)}`;
  const first = diverges ? -SHADES : 0;
  const ramp = Array.from({ length: SHADES - first + 1 }, (_, i) => html`<i class="${classes(first + i)}"></i>`);
  const range =
    reach > 0
      ? html`${formatValue(diverges ? -reach : origin)}<span class="ramp" role="img" aria-label="to">${ramp}</span>${formatValue(origin + reach)}`
      : known.length > 0 && "All values are 0";
  return {
    shade: (value) =>
      isFiniteNumber(value) ? classes(Math.round((SHADES * (value - origin)) / (reach || 1))) : "void",
    legend: legend([valueLabel, range]),
  };
}

export function legend(entries: readonly HtmlContent[]): Markup {
  return html`<ul class="legend">${entries.map((entry) => entry && html`<li>${entry}</li>`)}</ul>`;
}
