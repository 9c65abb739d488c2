import { describe, expect, test } from "vitest";
import { drawFigure } from "../../../src/adapters/drawing/figures/figure.ts";
import { formatValue, showWhitespace } from "../../../src/adapters/drawing/figures/formatting.ts";
import { figureSchema } from "../../../src/domain/analysis/figure.ts";

const range = (length, make) => Array.from({ length }, (_, i) => make(i));
const draw = (figure) => String(drawFigure(figureSchema.parse({ title: "", caption: "", ...figure })));

/** A figure of each kind, with `text` wherever words can go. */
function everyKind({ size = 2, text = "a", href = "https://example.com/", number = (i) => Math.sin(i) } = {}) {
  const labels = range(size, () => text);
  const grid = {
    scale: "diverging",
    valueLabel: text,
    rows: labels,
    columns: labels,
    rowLabel: text,
    columnLabel: text,
  };
  const values = range(size, (row) => range(size, (column) => number(row + column)));
  const axes = { xLabel: text, yLabel: text };
  const points = range(size * size, (x) => ({ x, y: number(x), label: text, group: text }));
  const tokens = range(size, (i) => ({ text, value: number(i), tooltip: text }));
  const nodes = range(size, (i) => ({ id: `${i}`, layer: i % 9, position: i % 7, role: "feature", label: text, href }));
  const edges = range(size * 9, (i) => ({
    source: `${i % size}`,
    target: `${(i + 1) % size}`,
    weight: number(i) ?? 0,
  }));
  const figures = {
    findings: { items: labels },
    heatmap: { ...grid, values, texts: range(size, () => labels) },
    heatmaps: { ...grid, panels: range(2, () => ({ title: text, values })) },
    tokens: { scale: "sequential", rows: range(size, () => ({ label: text, tokens })) },
    bars: { valueLabel: text, bars: range(size, (i) => ({ label: text, value: number(i) })) },
    lines: { ...axes, series: [{ name: text, points }], xTicks: labels },
    scatter: { ...axes, points, diagonal: true },
    table: {
      columns: range(4, () => text),
      rows: range(size, (i) => [text, number(i), { text, href }, { tokens: [text] }]),
    },
    graph: { layers: labels, positions: labels, nodes, edges },
  };
  return (kind) => draw({ kind, title: text, caption: text, ...figures[kind] });
}

const large = everyKind({ size: 210 });

describe.each(figureSchema.options.map(({ shape }) => shape.kind.value))("%s", (kind) => {
  test("keeps HTML in a token as text, and has no inline style", () => {
    const drawn = everyKind({ text: '"><q x="' })(kind);
    expect(drawn).toContain("&quot;&gt;&lt;q");
    expect(drawn).not.toMatch(/<q|\sstyle=|<script/);
  });

  test.each([{ size: 0 }, { size: 1 }, { number: () => 0 }, { number: () => null }])("copes with %o", (options) => {
    expect(everyKind(options)(kind)).not.toMatch(/NaN|Infinity|undefined|null/);
  });

  test("stays small", () => {
    expect(large(kind).length).toBeLessThan(350_000);
  });
});

test.each(["table", "graph"])("a %s links only to https", (kind) => {
  expect(everyKind()(kind)).toContain('<a href="https://example.com/"');
  for (const href of ["javascript:void(0)", "http://example.com", "//example.com", "data:,https://", ""]) {
    expect(everyKind({ href })(kind)).not.toContain("href");
  }
});

test("equal sizes get equal shades on both sides of zero", () => {
  const drawn = draw({
    kind: "heatmap",
    scale: "diverging",
    rows: ["r"],
    columns: [..."abcde"],
    values: [[4, 2, -2, 0, null]],
  });
  const shades = Array.from(drawn.matchAll(/<td class="(.*?)"/g), ([, shade]) => shade);
  expect(shades).toEqual(["pos s16", "pos s8", "neg s8", "pos s0", "void"]);
});

test("a figure that is cut down keeps its peak, and says so", () => {
  const values = range(7000, (i) => (i === 6789 ? -9 : 1));
  const names = values.map((_, i) => `t${i}`);
  const scale = "diverging";

  const map = draw({ kind: "heatmap", scale, rows: ["r"], columns: names, values: [values] });
  expect(map).toMatch(/r, t6789: -9.*strongest of 1 × 110 values/);
  const bars = draw({ kind: "bars", bars: values.map((value, i) => ({ label: names[i], value })) });
  expect(bars).toMatch(/t6789.*largest 80 of 7000/);
  const tokens = values.map((value, i) => ({ text: names[i], value }));
  expect(draw({ kind: "tokens", scale, rows: [{ tokens }] })).toMatch(/1000 more.*t6789/);
  const points = values.map((y, x) => ({ x, y }));
  const line = draw({ kind: "lines", xLabel: "", yLabel: "", series: [{ name: "", points }] });
  // 6789 of 6999 across, and at -9 on an axis from 2 down to -10.
  expect(line).toContain("L970.0 916.7");
});

test("blanks show, and numbers are short", () => {
  expect([" the", "two words ", "\n\t", "\u200b"].map((text) => showWhitespace(text))).toEqual([
    "·the",
    "two words·",
    "↵→",
    "‹200b›",
  ]);
  expect([2.9876, -0.00001234, 123456.7, 0, null].map(formatValue)).toEqual(["2.99", "-1.2e-5", "123,457", "0", "n/a"]);
});
