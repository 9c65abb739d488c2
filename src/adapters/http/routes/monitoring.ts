import type { Container } from "inversify";
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { z } from "zod";
import { ReadinessCheck, type ReadinessChecks } from "../../../app/operations/readiness.ts";
import { ServiceMetrics } from "../../../app/operations/service-metrics.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { toDollars } from "../../../domain/models/calls/usage.ts";
import type { ApiServer } from "../api.ts";
import { problemSchema } from "../problems.ts";

const OK = { status: "ok" } as const;
const okSchema = z.object({ status: z.literal("ok") });

/** /readyz needs no key, so its messages are generic. The real causes can name hosts, and go only to the log. */
const READINESS_FAILURES: Record<keyof ReadinessChecks, string> = {
  database: "The database does not answer.",
  artifacts: "The artifact store does not answer.",
  running: "The process is stopping.",
};

/** Adds /metrics, /healthz and /readyz. */
export function monitoringRoutes(api: ApiServer, container: Container): void {
  metricRoutes(api, container.get(ServiceMetrics));
  probeRoutes(api, container.get(ReadinessCheck));
}

function probeRoutes(api: ApiServer, readiness: ReadinessCheck): void {
  const probe = (summary: string, failures = {}) => ({
    logLevel: "warn" as const,
    schema: { tags: ["system"], summary, response: { 200: okSchema, ...failures } },
  });
  api.get("/healthz", probe("Check that the server is up"), () => OK);
  api.get("/readyz", probe("Check that the server can take requests", { 503: problemSchema }), async () => {
    const checks = await readiness.check();
    const failed = (Object.keys(checks) as (keyof ReadinessChecks)[]).filter((name) => !checks[name]);
    if (failed.length === 0) return OK;
    const faults = failed.map((where) => ({ where, message: READINESS_FAILURES[where] }));
    throw new TunesmithError("not_ready", faults.map(({ message }) => message).join(" "), { faults });
  });
}

const LATENCY_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120];

/** Default gauges to drop: Prometheus reserves `_total` for counters, and each has a copy without that suffix. */
const MISNAMED_GAUGES = ["handles", "requests", "resources"].map((what) => `nodejs_active_${what}_total`);

let processRegistry: Registry | undefined;

/** Monitoring the event loop starts a timer that cannot be stopped, so it is set up once, at the first scrape. */
function processMetrics(): Registry {
  if (processRegistry) return processRegistry;
  processRegistry = new Registry();
  collectDefaultMetrics({ register: processRegistry });
  for (const name of MISNAMED_GAUGES) processRegistry.removeSingleMetric(name);
  return processRegistry;
}

/** Label values come from the code or the config, never from a request, so the number of series is bounded. */
function metricRoutes(api: ApiServer, metrics: ServiceMetrics): void {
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
    { logLevel: "warn", schema: { tags: ["system"], summary: "Give metrics in Prometheus's format", response } },
    async (_, reply) => {
      const all = Registry.merge([requests, await serviceRegistry(metrics), processMetrics()]);
      return reply.type(all.contentType).send(await all.metrics());
    },
  );
}

/** Builds a new registry for each scrape, because the use cases hold the counts. */
async function serviceRegistry(metrics: ServiceMetrics): Promise<Registry> {
  const registry = new Registry();
  const named = (name: string, help: string, labelNames: string[] = []) => ({
    name: `tunesmith_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const { stored, activeJobs, openStreams, usage } = await metrics.snapshot();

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
