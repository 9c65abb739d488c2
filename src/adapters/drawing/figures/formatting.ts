import { type HtmlContent, html, type Markup } from "../markup.ts";

export type PlottedNumber = number | null;

export const isFiniteNumber = (value: PlottedNumber | undefined): value is number => Number.isFinite(value);

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0, useGrouping: "min2" });

/** Formats a number with three significant digits, or with all the digits before the decimal point. */
export function formatValue(value: PlottedNumber | undefined): string {
  if (!isFiniteNumber(value)) return "n/a";
  const size = Math.abs(value);
  if (size >= 100) return WHOLE.format(value);
  return size > 0 && size < 1e-3 ? value.toExponential(1) : String(Number(value.toPrecision(3)));
}

export function truncate(text: string, length: number): string {
  const characters = Array.from(text);
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : text;
}

const SIGNS: Readonly<Record<string, string>> = { " ": "·", "\n": "↵", "\t": "→" };

/** Replaces invisible characters with symbols, because " the" and "the" are different tokens. Inner spaces are kept. */
export function showWhitespace(text: string, length = 40): string {
  const sign = (character: string): string => SIGNS[character] ?? `‹${character.codePointAt(0)?.toString(16)}›`;
  const shown = text.replace(/^ +| +$|[^\S ]|[\p{Cc}\p{Cf}]/gu, (blank) => Array.from(blank, sign).join(""));
  return truncate(shown, length);
}

/** Links the content only if the URL is https, because escaping does not make a `javascript:` URL safe. */
export function link(content: HtmlContent, href: string | undefined): HtmlContent {
  return href?.startsWith("https://") ? html`<a href="${href}" rel="noreferrer">${content}</a>` : content;
}

export function note(text: HtmlContent): Markup {
  return html`<p><small>${text}</small></p>`;
}

/** Returns a note saying how many items were left out of a figure, or nothing if all are shown. */
export function truncationNote(shown: number, total: number, which: string, things: string): HtmlContent {
  return shown < total && note(`Showing the ${which} ${formatValue(shown)} of ${formatValue(total)} ${things}.`);
}

/** Returns the `count` largest items, in their original order. */
export function largest<T>(items: readonly T[], count: number, size: (item: T) => number): readonly T[] {
  if (items.length <= count) return items;
  const ranked = items.map((item, index) => ({ index, size: size(item) })).sort((a, b) => b.size - a.size);
  const kept = new Set(ranked.slice(0, count).map(({ index }) => index));
  return items.filter((_, index) => kept.has(index));
}

export const magnitude = (value: PlottedNumber | undefined): number => (isFiniteNumber(value) ? Math.abs(value) : 0);
