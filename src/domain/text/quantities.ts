export interface ScoreFormat {
  value(score: number): string;
  /** Formats a difference between scores, with its sign and without `suffix`. */
  change(delta: number): string;
  tick(score: number): string;
  readonly suffix: string;
  /** The highest possible score, if there is one. */
  readonly top?: number;
}

const signed = (text: string): string => (Number(text) > 0 ? `+${text}` : text);

export function formatPercent(share: number): string {
  return `${(100 * share).toFixed(1)}%`;
}

const SHARE: ScoreFormat = {
  value: formatPercent,
  change: (delta) => signed((100 * delta).toFixed(1)),
  tick: (score) => `${Number((100 * score).toPrecision(6))}%`,
  suffix: " points",
  top: 1,
};

const PLAIN: ScoreFormat = {
  value: (score) => score.toFixed(3),
  change: (delta) => signed(delta.toFixed(3)),
  tick: String,
  suffix: "",
};

/** Chooses percentages, unless a mean is outside 0 to 1, as a log-probability is. */
export function scoreFormatFor(means: readonly (number | null | undefined)[]): ScoreFormat {
  return means.every((mean) => (mean ?? 0) >= 0 && (mean ?? 0) <= 1) ? SHARE : PLAIN;
}

export function formatInterval(interval: readonly [number, number] | null, write: (value: number) => string): string {
  return interval === null ? "" : `${write(interval[0])} to ${write(interval[1])}`;
}

export function formatCount(n: number): string {
  return n.toLocaleString("en-US");
}

export function formatPValue(p: number): string {
  return p < 0.0001 ? "p < 0.0001" : `p = ${Number(p.toPrecision(2))}`;
}

export function formatCost(dollars: number | null): string {
  if (dollars === null) return "unknown";
  return `$${dollars < 1 ? dollars.toLocaleString("en-US", { maximumSignificantDigits: 3 }) : dollars.toFixed(2)}`;
}

export function formatBytes(bytes: number): string {
  if (bytes < 1e6) return `${Math.ceil(bytes / 1e3)} kB`;
  return bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}

export function formatLatency(ms: number | null): string {
  if (ms === null) return "unknown";
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}
