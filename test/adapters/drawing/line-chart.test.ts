import { expect, test } from "vitest";
import { lineChart } from "../../../src/adapters/drawing/line-chart.ts";
import { fittedScaleOver, scaleOver, stepScale } from "../../../src/adapters/drawing/scale.ts";

const line = (name, values) => ({ name, colour: 0, points: values.map((y, x) => ({ x, y })) });
const axis = (scale) => ({ scale, format: String });
const pathsOf = (chart) => [...String(chart).matchAll(/ d="(.*?)"/g)].map(([, path]) => path);

test("every line is placed on the two scales", () => {
  const chart = lineChart([line("a", [0, 0.5, 1]), line("b", [1, 0])], axis(stepScale(0, 2)), axis(scaleOver([1])));
  expect(pathsOf(chart)).toEqual(["M0.0 1000.0L500.0 500.0L1000.0 0.0", "M0.0 0.0L500.0 1000.0"]);
});

test("a name stays text, and values that are not finite leave a gap", () => {
  const lines = [line("<script>", [0, Number.NaN, Number.POSITIVE_INFINITY, null, 1])];
  const chart = lineChart(lines, axis(stepScale(0, 4)), axis(scaleOver([1])));
  expect(String(chart)).not.toMatch(/<script>|NaN|Infinity/);
  expect(pathsOf(chart)).toEqual(["M0.0 1000.0M1000.0 0.0"]);
});

test("a fitted scale leaves out zero unless the values are constant or missing", () => {
  expect(fittedScaleOver([101, 105]).ticks).toEqual([101, 102, 103, 104, 105]);
  expect(fittedScaleOver([0.3, 0.1 + 0.2]).ticks[0]).toBe(0);
  expect(fittedScaleOver([Number.NaN]).place(1)).toBe(1);
});

test("a scale of steps has ticks only at whole steps inside its range", () => {
  expect(stepScale(0, 2).ticks).toEqual([0, 1, 2]);
  expect(stepScale(13, 58).ticks).toEqual([20, 30, 40, 50]);
});
