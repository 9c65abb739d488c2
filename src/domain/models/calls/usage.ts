import { z } from "zod";

/** The usage counters, all at zero. Money is in whole billionths of a dollar, so sums are exact in any order. */
export const NO_USAGE = {
  calls: 0,
  failed_calls: 0,
  cached_calls: 0,
  unpriced_calls: 0,
  streamed_calls: 0,
  input_tokens: 0,
  output_tokens: 0,
  nanodollars: 0,
  latency_ms: 0,
  first_token_ms: 0,
};
export type UsageCounts = typeof NO_USAGE;
export const USAGE_COUNTS = Object.keys(NO_USAGE) as (keyof UsageCounts)[];

export interface UsageEntry extends UsageCounts {
  /** Null for chats that were served through the API, outside any run. */
  readonly run_id: string | null;
  readonly model: string;
}

const NANODOLLARS = 1e9;
export const toNanodollars = (dollars: number): number => Math.round(dollars * NANODOLLARS);
export const toDollars = (nanodollars: number): number => nanodollars / NANODOLLARS;

export const usageSchema = z.object({
  run_id: z.string().nullable().describe("Null for served chats"),
  model: z.string(),
  calls: z.int().describe("Answered by the model, repairs included"),
  failed_calls: z.int().describe("Attempts that failed or were cancelled"),
  cached_calls: z.int().describe("Answered from the cache, for nothing"),
  unpriced_calls: z.int().describe("Answered at an unknown cost"),
  input_tokens: z.int(),
  output_tokens: z.int(),
  cost: z.number().nullable().describe("US dollars. Null if the cost of any call is unknown"),
  known_cost: z.number().describe("US dollars, for the calls whose cost is known"),
  mean_latency_ms: z.number().nullable(),
  mean_first_token_ms: z.number().nullable().describe("Of streamed calls"),
});
export type UsageReport = z.infer<typeof usageSchema>;

export function usageReport(entry: UsageEntry): UsageReport {
  const { nanodollars, latency_ms, first_token_ms, streamed_calls, ...counts } = entry;
  return {
    ...counts,
    cost: counts.unpriced_calls > 0 ? null : toDollars(nanodollars),
    known_cost: toDollars(nanodollars),
    mean_latency_ms: counts.calls > 0 ? latency_ms / counts.calls : null,
    mean_first_token_ms: streamed_calls > 0 ? first_token_ms / streamed_calls : null,
  };
}

/** Adds up the entries that have the same run and model. */
export function mergeUsage(entries: readonly UsageEntry[]): UsageEntry[] {
  const totals = new Map<string, UsageEntry>();
  for (const entry of entries) {
    const key = JSON.stringify([entry.run_id, entry.model]);
    const total = totals.get(key);
    if (total) for (const count of USAGE_COUNTS) total[count] += entry[count];
    else totals.set(key, { ...entry });
  }
  return [...totals.values()];
}

/** The total cost of replies in US dollars, or null if the price of any of them is unknown. */
export function totalCost(replies: readonly { cost: number | null }[]): number | null {
  if (replies.some(({ cost }) => cost === null)) return null;
  return toDollars(replies.reduce((sum, { cost }) => sum + toNanodollars(cost ?? 0), 0));
}
