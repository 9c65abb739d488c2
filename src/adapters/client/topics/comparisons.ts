import type { Comparison, Flip, FlipQuery, RunPair } from "../../../domain/evaluation/comparison/comparison.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import type { Transport } from "../transport.ts";

export function comparisonCalls(transport: Transport) {
  return {
    compare(pair: RunPair, signal?: AbortSignal): Promise<Comparison> {
      return transport.json("/v1/comparisons", { query: pair, signal });
    },

    flips(query: FlipQuery, page: PageRequest, signal?: AbortSignal): Promise<Page<Flip>> {
      return transport.json("/v1/comparisons/flips", { query: { ...query, ...page }, signal });
    },

    comparisonHtml(pair: RunPair, signal?: AbortSignal): AsyncIterable<Uint8Array> {
      return transport.bytes("/v1/comparisons/html", { query: pair, signal });
    },

    comparisonMarkdown(pair: RunPair, signal?: AbortSignal): AsyncIterable<Uint8Array> {
      return transport.bytes("/v1/comparisons/markdown", { query: pair, signal });
    },
  };
}
