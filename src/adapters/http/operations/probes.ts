import { z } from "zod";
import type { Readiness, ReadinessChecks } from "../../../app/operations/readiness.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { Api } from "../api.ts";
import { problemSchema } from "../problems.ts";

const OK = { status: "ok" } as const;
const okSchema = z.object({ status: z.literal("ok") });

/** Anyone may ask, so the causes, which can name hosts, stay in the log. */
const FAILURES: Record<keyof ReadinessChecks, string> = {
  database: "The database does not answer.",
  artifacts: "The artifact store does not answer.",
  running: "The process is stopping.",
};

export function probeRoutes(api: Api, readiness: Readiness): void {
  const probe = (summary: string, failures = {}) => ({
    logLevel: "warn" as const,
    schema: { tags: ["system"], summary, response: { 200: okSchema, ...failures } },
  });
  api.get("/healthz", probe("Check that the server is up"), () => OK);
  api.get("/readyz", probe("Check that the server can take requests", { 503: problemSchema }), async () => {
    const checks = await readiness.check();
    const failed = (Object.keys(checks) as (keyof ReadinessChecks)[]).filter((name) => !checks[name]);
    if (failed.length === 0) return OK;
    const faults = failed.map((where) => ({ where, message: FAILURES[where] }));
    throw new TunesmithError("not_ready", faults.map(({ message }) => message).join(" "), { faults });
  });
}
