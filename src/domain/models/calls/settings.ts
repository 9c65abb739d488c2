import { z } from "zod";

/** The default order of the middleware. A request passes through them first to last, and its reply last to first. */
const MIDDLEWARE_NAMES = [
  "trace",
  "cache",
  "structured_output",
  "retry",
  "concurrency",
  "rate_limit",
  "cost",
  "timeout",
  "timing",
] as const;
export type MiddlewareName = (typeof MIDDLEWARE_NAMES)[number];

/** Pairs of middleware in which the first must come before the second, and what would go wrong otherwise. */
const NESTING: readonly (readonly [outer: MiddlewareName, inner: MiddlewareName, reason: string])[] = [
  ["cache", "cost", "a cached reply would be charged"],
  ["cache", "structured_output", "a reply that breaks its schema would be kept"],
  ["structured_output", "cost", "repairs would not be charged"],
  ["structured_output", "rate_limit", "repairs would not count against the rate"],
  ["retry", "cost", "retries would not be charged"],
  ["retry", "rate_limit", "retries would not count against the rate"],
  ["retry", "concurrency", "a 429 would not lower the concurrency"],
];

const middlewareSchema = z.array(z.enum(MIDDLEWARE_NAMES)).superRefine((order, context) => {
  const fault = (message: string): void => context.addIssue({ code: "custom", message });
  for (const name of MIDDLEWARE_NAMES) {
    if (order.indexOf(name) !== order.lastIndexOf(name)) fault(`list ${name} once.`);
  }
  if (!order.includes("cost")) fault("keep cost in the list: it enforces max_cost.");
  if (!order.includes("structured_output")) fault("keep structured_output in the list: it checks replies.");
  for (const [outer, inner, reason] of NESTING) {
    if (order.includes(inner) && order.indexOf(outer) > order.indexOf(inner)) {
      fault(`put ${outer} before ${inner}, or ${reason}.`);
    }
  }
});

const DAY_SECONDS = 86_400;
const seconds = z.number().positive().max(DAY_SECONDS);

/** The `calls` section of the config. */
export const callSettingsSchema = z.strictObject({
  middleware: middlewareSchema.default([...MIDDLEWARE_NAMES]).describe("Outermost first"),
  retry: z
    .strictObject({
      attempts: z.int().min(1).default(12).describe("Including the first"),
      initial_seconds: seconds.default(0.5),
      max_seconds: seconds.default(30),
      max_retry_after_seconds: seconds.default(300).describe("A call fails if it is told to wait longer"),
    })
    .prefault({}),
  repairs: z.int().min(0).max(10).default(2).describe("How often a reply that breaks its JSON schema is sent back"),
  cache_mb: z.number().min(0).default(1000).describe("Past this size, the least recently used replies are removed"),
  tracing: z.boolean().default(false).describe("Report each call as an OpenTelemetry span"),
});
export type CallSettings = z.infer<typeof callSettingsSchema>;

/** A provider's `limits`, shared by every model and run that uses it. */
export const providerLimitsSchema = z.strictObject({
  requests_per_minute: z.int().min(1).optional(),
  tokens_per_minute: z.int().min(1).optional().describe("Input and output together"),
  concurrency: z.int().min(1).default(64).describe("Calls in flight, at most. Lowered for a while after a 429"),
  timeout_seconds: seconds.default(600).describe("For each attempt; a streamed reply may be silent for this long"),
});
export type ProviderLimits = z.infer<typeof providerLimitsSchema>;

/** The `price` of a model in the config. */
export const priceSchema = z.strictObject({
  input: z.number().min(0).describe("US dollars for a million tokens"),
  output: z.number().min(0).describe("US dollars for a million tokens, reasoning included"),
});
export type Price = z.infer<typeof priceSchema>;

/** The `max_cost` key of a run's spec. */
export const maxCostSchema = z.number().min(0).describe("US dollars. The run stops before a call that could pass it");
