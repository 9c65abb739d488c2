import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { z } from "zod";
import type { ServiceMetrics } from "../../../app/operations/service-metrics.ts";
import { toDollars } from "../../../domain/models/calls/usage.ts";
import type { Api } from "../api.ts";

const LATENCY_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120];

/** Prometheus keeps `_total` for counters, and each of these gauges has a twin without it. */
const MISNAMED = ["handles", "requests", "resources"].map((what) => `nodejs_active_${what}_total`);

let ofProcess: Registry | undefined;

/** Watching the event loop costs a timer that cannot be stopped, so it starts at the first scrape, and once. */
function processMetrics(): Registry {
  if (ofProcess) return ofProcess;
  ofProcess = new Registry();
  collectDefaultMetrics({ register: ofProcess });
  for (const name of MISNAMED) ofProcess.removeSingleMetric(name);
  return ofProcess;
}

/** Every label's values come from the code or the config, never from a request, so the number of series is bounded. */
export function metricRoutes(api: Api, activity: ServiceMetrics): void {
  const requests = new Registry();
  const latency = new Histogram({
    name: "tunesmith_http_request_duration_seconds",
    help: "Time from a request's arrival to the end of its answer",
    labelNames: ["method", "route", "status"],
    buckets: LATENCY_BUCKETS,
    registers: [requests],
  });
  api.addHook("onResponse", async ({ method, routeOptions }, reply) => {
    const matched = routeOptions.url ? { method, route: routeOptions.url } : { method: "other", route: "unmatched" };
    latency.observe({ ...matched, status: reply.statusCode }, reply.elapsedTime / 1000);
  });

  const response = { 200: { content: { "text/plain": { schema: z.string() } } } };
  api.get(
    "/metrics",
    { logLevel: "warn", schema: { tags: ["system"], summary: "Give figures in Prometheus's format", response } },
    async (_, reply) => {
      const all = Registry.merge([requests, await activityMetrics(activity), processMetrics()]);
      return reply.type(all.contentType).send(await all.metrics());
    },
  );
}

/** Made afresh for each scrape, since the use cases keep the figures. */
async function activityMetrics(activity: ServiceMetrics): Promise<Registry> {
  const registry = new Registry();
  const named = (name: string, help: string, labelNames: string[] = []) => ({
    name: `tunesmith_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const { stored, activeJobs, openStreams, usage } = await activity.snapshot();

  new Gauge(named("database_up", "1 if the database answered this scrape")).set(stored ? 1 : 0);
  if (stored) {
    const runs = new Gauge(named("runs", "Runs in the database", ["kind", "status"]));
    for (const { count, ...labels } of stored.runs) runs.set(labels, count);
    new Gauge(named("oldest_queued_run_seconds", "The longest wait in the queue")).set(stored.longestWaitMs / 1000);
  }
  new Gauge(named("active_runs", "Runs, or shares of runs, that this process is working on")).set(activeJobs);
  new Gauge(named("event_streams", "Event streams open on this process")).set(openStreams);

  const calls = new Counter(named("model_calls_total", "Attempts to call a chat model", ["provider", "outcome"]));
  const tokens = new Counter(named("model_tokens_total", "Tokens of answered calls", ["provider", "direction"]));
  const cost = new Counter(named("model_cost_dollars_total", "US dollars, of calls with a known cost", ["provider"]));
  for (const [provider, counts] of usage) {
    calls.inc({ provider, outcome: "answered" }, counts.calls);
    calls.inc({ provider, outcome: "failed" }, counts.failed_calls);
    calls.inc({ provider, outcome: "cached" }, counts.cached_calls);
    tokens.inc({ provider, direction: "input" }, counts.input_tokens);
    tokens.inc({ provider, direction: "output" }, counts.output_tokens);
    cost.inc({ provider }, toDollars(counts.nanodollars));
  }
  return registry;
}
