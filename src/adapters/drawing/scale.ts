/** Maps the numbers of a chart's axis to positions along it. */
export interface AxisScale {
  readonly ticks: readonly number[];
  /** Returns the position of a value, from 0 at the start of the axis to 1 at its end. */
  place(value: number): number;
}

const MAX_TICK_INTERVALS = 5;

/** Returns a scale that covers the values and zero, because leaving zero out makes any difference look large. */
export function scaleOver(values: readonly number[]): AxisScale {
  const [low, high] = extent([0, ...values]);
  return roundScale(low, low === high ? 1 : high);
}

/** Returns a scale that need not include zero, so that small changes in a training metric are visible. */
export function fittedScaleOver(values: readonly number[]): AxisScale {
  const [low, high] = extent(values);
  // Values that differ only by floating-point error count as constant.
  return high - low > 1e-9 * Math.abs(high) ? roundScale(low, high) : scaleOver(values);
}

/** Returns a scale that includes zero but ends where the values end: a model of 12 layers has no layer 15. */
export function tightScaleOver(values: readonly number[]): AxisScale {
  return exactScale(...extent([0, ...values]));
}

/** Returns a scale from exactly one training step to another, with ticks only at whole steps. */
export function stepScale(first: number, last: number): AxisScale {
  const { ticks, place } = exactScale(first, last);
  return { ticks: ticks.filter(Number.isInteger), place };
}

function exactScale(low: number, end: number): AxisScale {
  const high = end > low ? end : low + 1;
  return {
    ticks: roundScale(low, high).ticks.filter((tick) => tick >= low && tick <= high),
    place: (value) => (value - low) / (high - low),
  };
}

/** Returns a scale that covers the range, and starts and ends on round numbers. */
function roundScale(low: number, high: number): AxisScale {
  const minStep = (high - low) / MAX_TICK_INTERVALS;
  const power = 10 ** Math.floor(Math.log10(minStep));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= minStep) ?? 10);
  const first = Math.floor(low / step);
  const intervals = Math.ceil(high / step) - first;
  return {
    ticks: Array.from({ length: intervals + 1 }, (_, i) => Number(((first + i) * step).toPrecision(12))),
    place: (value) => (value / step - first) / intervals,
  };
}

function extent(values: readonly number[]): [low: number, high: number] {
  const finite = values.filter(Number.isFinite);
  return [finite.reduce((a, b) => Math.min(a, b), Infinity), finite.reduce((a, b) => Math.max(a, b), -Infinity)];
}

/** Formats an SVG coordinate. Shapes are placed in percent, so that a chart fits any width without shrinking its text. */
export const percent = (fraction: number): string => `${(100 * fraction).toFixed(2)}%`;
