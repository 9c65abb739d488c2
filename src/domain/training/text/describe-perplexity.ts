import type { PerplexityEstimate, PerplexityResult } from "../../runs/results.ts";
import { formatCount, formatPercent } from "../../text/quantities.ts";

/** The labelled figures that the CLI and the web page show of a run on raw text. */
export function describePerplexity({ before, after, ratio, tokens, n, unit }: PerplexityResult): [string, string][] {
  const plain = (value: number): string => value.toFixed(2);
  const change = (value: number): string => `${value < 1 ? "-" : "+"}${formatPercent(Math.abs(value - 1))}`;
  return [
    ["held-out perplexity before", withInterval(before, plain)],
    ["held-out perplexity after", withInterval(after, plain)],
    ["change in perplexity", withInterval(ratio, change)],
    ["held-out text", `${formatCount(tokens)} tokens in ${formatCount(n)} ${unit}${n === 1 ? "" : "s"}`],
  ];
}

function withInterval({ value, ci95 }: PerplexityEstimate, write: (value: number) => string): string {
  if (value === null) return "not finite";
  return ci95 ? `${write(value)} (95% CI ${write(ci95[0])} to ${write(ci95[1])})` : write(value);
}
