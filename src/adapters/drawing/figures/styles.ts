import { html } from "../markup.ts";
import { SHADES } from "./colour.ts";

const shades = Array.from(
  { length: SHADES + 1 },
  (_, step) => html`.s${step} { --shade: ${(100 * step) / SHADES}%; } `,
);

// Blue and orange, and the Okabe-Ito series colours, are distinguishable with the common kinds of colour blindness.
// Zero blends into the page in both themes. Colours behind text are weaker, so that the text stays readable.
export const FIGURE_STYLES = html`
figure { --pos: light-dark(#1257b8, #6db3ff); --neg: light-dark(#c75000, #ff9d47); --zero: light-dark(#f1f3f6, #1e242d); margin: 1.5rem 0 2rem; }
.lettered { --pos: light-dark(#5c9df0, #1c62c4); --neg: light-dark(#f28c3c, #a34a06); }
.pos { --hue: var(--pos); } .neg { --hue: var(--neg); }
${shades}
.pos, .neg { --paint: color-mix(in oklab, var(--hue) var(--shade, 100%), var(--zero)); background: var(--paint); fill: var(--paint); print-color-adjust: exact; }
.c0 { color: #2f86d6; } .c1 { color: #dd6b10; } .c2 { color: #009e73; } .c3 { color: #cc79a7; } .c4 { color: #b8960c; } .c5 { color: var(--ink); }
figure h3 { margin-bottom: 0; }
figcaption p { max-width: 48rem; margin-top: 0.15rem; }
figure a { color: var(--accent); }
figure code { display: inline-block; margin: 1px 1px 1px 0; padding: 0 2px; border-radius: 3px; font: 13px/1.55 ui-monospace, monospace; white-space: pre; }
figure code:not([class]) { margin-right: 3px; background: var(--zero); }
:is(figure, .plot) .grid { stroke: var(--line); } :is(figure, .plot) .zero { stroke: var(--muted); }
.findings { padding-left: 1.8rem; } .findings li { margin: 0.25rem 0; }
.legend { display: flex; flex-wrap: wrap; gap: 0.1rem 1.1rem; margin: 0.5rem 0; padding: 0; color: var(--muted); font-size: 0.85rem; }
.legend li { display: flex; align-items: center; gap: 0.4rem; }
.legend svg { flex: none; width: 28px; height: 14px; }
.ramp { display: flex; width: 10rem; height: 0.7rem; } .ramp i { flex: 1; }

.map { width: auto; border-collapse: separate; border-spacing: 1px; font: 11px/1.2 ui-monospace, monospace; }
.map :is(th, td) { padding: 0; border: 0; text-align: center; vertical-align: middle; white-space: pre; }
.map td { width: 28px; min-width: 16px; height: 24px; }
.map td:hover { outline: 2px solid var(--ink); }
.map.roomy td { width: 72px; }
.map.dense td { height: 15px; }
.map thead th { padding: 2px 1px; color: var(--muted); font: inherit; vertical-align: bottom; }
.map tr > th:first-child { position: sticky; left: 0; padding-right: 6px; background: var(--page); color: var(--muted); font-weight: 400; text-align: right; }
.map thead tr > th.axis { color: var(--ink); font: 12px system-ui, sans-serif; }
.map.upright span { writing-mode: vertical-rl; rotate: 180deg; }
.lettered .map td { padding: 0 5px; }
.panels { display: flex; flex-wrap: wrap; gap: 0.5rem 1.5rem; font-size: 0.8rem; }
.panels > div { min-width: 0; }
.panels .scroll { margin-top: 0; }
.panels .map td { width: 16px; height: 16px; }
.panels.small { display: grid; grid-template-columns: repeat(auto-fill, minmax(4.5rem, 1fr)); gap: 0.4rem; font-size: 0.7rem; }
.panels.small svg { display: block; width: 100%; aspect-ratio: 1; outline: 1px solid var(--line); shape-rendering: crispEdges; }
.tokens { margin: 0.6rem 0; } .tokens small { display: block; } .tokens em { margin: 0 0.4rem; color: var(--muted); font-size: 0.85rem; }

.bars { display: grid; grid-template-columns: fit-content(40%) auto minmax(0, 1fr); column-gap: 0.75rem; align-items: center; max-width: 48rem; font-size: 0.85rem; font-variant-numeric: tabular-nums; }
.bars span:nth-of-type(even) { color: var(--muted); text-align: right; white-space: nowrap; }
.bars svg { width: 100%; height: 22px; min-height: 100%; overflow: visible; }
.plot { max-width: 48rem; padding: 0 2rem 0 3.25rem; }
.plot small { display: block; text-align: center; } .plot small:first-child { margin-left: -3.25rem; text-align: left; }
.plot > svg { display: block; width: 100%; height: 260px; margin: 0.75rem 0 1.5rem; fill: var(--muted); font-size: 12px; }
.plot svg { overflow: visible; }
.plot circle, .plot .mark { fill: currentColor; }
.plot .mark { text-anchor: middle; dominant-baseline: central; font-size: 10px; opacity: 0.75; cursor: default; }
.line { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round; vector-effect: non-scaling-stroke; }
.data { width: auto; min-width: 50%; font-size: 0.9rem; }
.data :is(th, td) { text-align: left; white-space: normal; } .data td:first-child { padding-left: 0; }
.data .number { text-align: right; } .data td.number { white-space: nowrap; }

/* A wide graph starts scrolled to its right end, where the prediction is. */
.scroll:has(> .graph) { direction: rtl; }
.graph { display: block; margin-right: auto; direction: ltr; fill: var(--ink); font: 10px ui-monospace, monospace; text-anchor: middle; }
.graph text { dominant-baseline: central; }
.graph .name { fill: var(--muted); text-anchor: start; }
.graph .stripe { fill: var(--panel); }
figure .edge { fill: none; stroke: var(--hue); pointer-events: none; } .edge.neg { stroke-dasharray: 5 3; }
.node { cursor: default; } .node rect { fill: var(--page); stroke: var(--muted); rx: 7px; }
.node.embedding rect { fill: var(--line); rx: 0; }
.node.error rect { stroke-dasharray: 2 2; rx: 0; } .node.error text { fill: var(--muted); }
.node.logit rect { fill: var(--ink); stroke: none; rx: 3px; } .node.logit text { fill: var(--page); }
.node a text { fill: var(--accent); }
.node .own { display: none; } .node:is(:hover, :focus-within) .own { display: inline; } .own .edge { opacity: 0.9; }
.graph:has(.node:hover, .node:focus-within) .edges { opacity: 0.1; }
`;
