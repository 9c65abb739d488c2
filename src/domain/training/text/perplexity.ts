import type { PerplexityEstimate, PerplexityResult } from "../../runs/results.ts";
import { student95 } from "../../statistics/distributions.ts";
import { standardError, sum } from "../../statistics/moments.ts";
import type { Logprobs } from "../datum.ts";
import type { PackedText, TextBlock } from "./packed-text.ts";

/** Blocks of one document are alike, so intervals are taken over documents, unless there are fewer than this. */
const MIN_DOCUMENTS = 5;

/** Adds up one model's loss on held-out text, for each document or block. */
export class HeldOutLoss {
  readonly unit: PerplexityResult["unit"];
  readonly nats: Float64Array;
  readonly tokens: Float64Array;
  private blocksAdded = 0;

  constructor({ documents, blockCount }: Pick<PackedText, "documents" | "blockCount">) {
    this.unit = documents.length >= MIN_DOCUMENTS ? "document" : "block";
    this.nats = new Float64Array(this.unit === "document" ? documents.length : blockCount);
    this.tokens = new Float64Array(this.nats.length);
  }

  /** Adds the next blocks, in order. */
  add(blocks: readonly TextBlock[], logprobs: Logprobs): void {
    for (const [row, { weights, documents }] of blocks.entries()) {
      for (const [i, weight] of weights.entries()) {
        if (weight === 0) continue;
        const at = this.unit === "document" ? (documents[i] as number) : this.blocksAdded;
        this.nats[at] = (this.nats[at] as number) - (logprobs[row]?.[i] ?? Number.NaN);
        this.tokens[at] = (this.tokens[at] as number) + 1;
      }
      this.blocksAdded++;
    }
  }

  get nll(): number {
    return sum(this.nats) / sum(this.tokens);
  }

  get perplexity(): PerplexityEstimate {
    return exponentOfMean(this.nats, this.tokens);
  }
}

/** Compares two models on the same text. The ratio is paired, so its interval is far narrower than theirs. */
export function comparePerplexity(before: HeldOutLoss, after: HeldOutLoss): PerplexityResult {
  const change = after.nats.map((nats, i) => nats - (before.nats[i] as number));
  return {
    before: before.perplexity,
    after: after.perplexity,
    ratio: exponentOfMean(change, after.tokens),
    tokens: sum(after.tokens),
    n: after.tokens.length,
    unit: after.unit,
  };
}

/** The exponent of the mean over tokens, with a 95% interval from a jackknife that leaves out one part at a time. */
function exponentOfMean(nats: Float64Array, tokens: Float64Array): PerplexityEstimate {
  const [allNats, allTokens, n] = [sum(nats), sum(tokens), nats.length];
  const mean = allNats / allTokens;
  const value = Math.exp(mean);
  if (!Number.isFinite(value)) return { value: null, ci95: null };
  if (n < 2) return { value, ci95: null };
  const without = nats.map((own, i) => (allNats - own) / (allTokens - (tokens[i] as number)));
  const margin = student95(n - 1) * (n - 1) * standardError(without);
  const high = Math.exp(mean + margin);
  return { value, ci95: Number.isFinite(high) ? [Math.exp(mean - margin), high] : null };
}
