/** Draws metrics of a run as an SVG image, with one panel for each metric, as in docs/curves/. */

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { type ChartLine, lineChart } from "../src/adapters/drawing/line-chart.ts";
import { html } from "../src/adapters/drawing/markup.ts";
import { scaleOver, stepScale } from "../src/adapters/drawing/scale.ts";

const USAGE = `Usage: npx tsx scripts/curve.ts METRICS.jsonl OUT.svg METRIC[=LABEL]...
A run's metrics are in .tunesmith/artifacts/runs/ID/metrics.jsonl.`;

const PANEL = { width: 340, height: 200 };
const COLUMNS = 2;
/** Mid-tones on no background, because an image cannot see the theme of the page around it. */
const STYLES = html`text { fill: #778190; } line { stroke: #778190; } .grid { opacity: 0.25; } circle { fill: #3b7ded; }
.line { fill: none; stroke: #3b7ded; stroke-width: 1.75; stroke-linejoin: round; vector-effect: non-scaling-stroke; }
svg svg { overflow: visible; }`;

function fail(message: string): never {
  console.error(message);
  process.exit(1);
}

const [source, target, ...chosen] = process.argv.slice(2);
if (!source || !target?.endsWith(".svg") || chosen.length === 0) fail(USAGE);

const lines = readFileSync(source, "utf8").split("\n");
const steps = lines.filter((line) => line.trim()).map((line) => JSON.parse(line));

const curves = chosen.map((choice): ChartLine => {
  const [metric = "", ...label] = choice.split("=");
  const points = steps.filter((row) => typeof row[metric] === "number").map((row) => ({ x: row.step, y: row[metric] }));
  if (points.length > 0) return { name: label.join("=") || metric, points, colour: 0 };
  return fail(`${source} has no values of ${metric}. It has: ${[...new Set(steps.flatMap(Object.keys))].join(", ")}.`);
});

const lastStep = curves.reduce((last, { points }) => Math.max(last, points.at(-1)?.x ?? 0), 1);
const panels = curves.map((curve, i) => {
  const x = { scale: stepScale(0, lastStep), format: String };
  const y = { scale: scaleOver(curve.points.map((point) => point.y ?? 0)), format: String };
  return html`<g transform="translate(${PANEL.width * (i % COLUMNS)} ${PANEL.height * Math.floor(i / COLUMNS)})">
<text x="48" y="18" font-size="13" font-weight="600">${curve.name}</text><text x="184" y="193" text-anchor="middle">step</text>
<svg x="48" y="32" width="272" height="128">${lineChart([curve], x, y)}</svg></g>\n`;
});
const width = PANEL.width * Math.min(curves.length, COLUMNS);
const height = PANEL.height * Math.ceil(curves.length / COLUMNS);
const image = html`<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img" font-family="system-ui, sans-serif" font-size="11">
<title>${curves.map(({ name }) => name).join(", ")}, by step</title><style>${STYLES}</style>
${panels}</svg>\n`;

mkdirSync(dirname(target), { recursive: true });
writeFileSync(target, image.toString());
