import { request } from "undici";
import { chunks, isRecord } from "../../domain/collections.ts";
import { hasCode, TunesmithError } from "../../domain/errors.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import type { Run, RunStatus, StepMetrics } from "../../domain/runs/run.ts";
import { scalarsOf } from "../../domain/runs/trackers/scalars.ts";
import type { TrackedRun, Tracker } from "../../ports/tracker.ts";

interface MlflowSettings {
  readonly base_url: string;
  readonly api_key_env?: string;
  readonly experiment: string;
}

/** The server refuses a whole batch that passes any of these. */
const LIMITS = { metrics: 1000, params: 100, keyLength: 250, valueLength: 6000 };
const RUN_TAG = "tunesmith.run";
const STATUSES: Record<RunStatus, string> = {
  queued: "SCHEDULED",
  running: "RUNNING",
  succeeded: "FINISHED",
  failed: "FAILED",
  cancelled: "KILLED",
};

interface MlflowRun {
  readonly info: { readonly run_id: string };
  /** Each metric at its highest step. */
  readonly data?: { readonly metrics?: readonly { readonly step?: number | string }[] };
}

type MlflowCall = <T>(path: string, body?: object) => Promise<T>;

/** MLflow's REST API. It cannot delete a metric, so a step that is taken again keeps its first values. */
export class MlflowTracker implements Tracker {
  constructor(
    private readonly settings: MlflowSettings,
    private readonly env: EnvVars,
  ) {}

  async open(run: Run, _step: number, signal?: AbortSignal): Promise<TrackedRun> {
    const call = this.caller(signal);
    const { info, data } = await findOrCreate(call, await experimentId(call, this.settings.experiment), run);
    const { run_id } = info;
    await call("runs/update", { run_id, status: STATUSES.running });
    for (const params of chunks(paramsOf(run.spec), LIMITS.params)) await call("runs/log-batch", { run_id, params });
    return {
      nextStep: Math.max(0, ...(data?.metrics ?? []).map(({ step = 0 }) => Number(step) + 1)),
      log: (steps, signal) => logSteps(this.caller(signal), run_id, steps),
      end: async ({ status, finished_at }, signal) => {
        const end_time = finished_at ? Date.parse(finished_at) : undefined;
        await this.caller(signal)("runs/update", { run_id, status: STATUSES[status], end_time });
      },
    };
  }

  private caller(signal: AbortSignal | undefined): MlflowCall {
    const { base_url, api_key_env } = this.settings;
    const key = api_key_env && this.env[api_key_env];
    if (api_key_env && !key) throw new TunesmithError("invalid_config", `${api_key_env} is not set.`);
    return async <T>(path: string, body?: object): Promise<T> => {
      const response = await request(`${base_url.replace(/\/+$/, "")}/api/2.0/mlflow/${path}`, {
        method: body ? "POST" : "GET",
        headers: { "content-type": "application/json", authorization: key ? `Bearer ${key}` : undefined },
        body: body && JSON.stringify(body),
        signal,
      });
      const answer = await response.body.json().catch(() => undefined);
      if (response.statusCode === 200 && isRecord(answer)) return answer as T;
      // Only the code is passed on: a gateway's message may repeat the key, and warnings are stored.
      const code = isRecord(answer) ? /^[A-Z_]+$/.exec(String(answer.error_code))?.[0] : undefined;
      throw new TunesmithError(
        code === "RESOURCE_DOES_NOT_EXIST" ? "not_found" : "provider_failed",
        `${base_url} answered ${path} with HTTP ${response.statusCode}${code ? `, ${code}` : ""}.`,
      );
    };
  }
}

async function experimentId(call: MlflowCall, name: string): Promise<string> {
  type Named = { experiment_id: string };
  const path = `experiments/get-by-name?experiment_name=${encodeURIComponent(name)}`;
  const find = async (): Promise<Named> => (await call<{ experiment: Named }>(path)).experiment;
  const experiment = await find().catch((error: unknown) => {
    if (!hasCode(error, "not_found")) throw error;
    // Another run may make it first.
    return call<Named>("experiments/create", { name }).catch((refusal) => find().catch(() => Promise.reject(refusal)));
  });
  return experiment.experiment_id;
}

async function findOrCreate(
  call: MlflowCall,
  experiment_id: string,
  { id, kind, created_at }: Run,
): Promise<MlflowRun> {
  // Every data folder has an e001.
  const identity = `${id} ${created_at}`;
  const filter = `tags.\`${RUN_TAG}\` = '${identity}'`;
  const { runs } = await call<{ runs?: MlflowRun[] }>("runs/search", { experiment_ids: [experiment_id], filter });
  if (runs?.[0]) return runs[0];
  const tags = [
    { key: RUN_TAG, value: identity },
    { key: "tunesmith.kind", value: kind },
  ];
  return (await call<{ run: MlflowRun }>("runs/create", { experiment_id, run_name: id, start_time: Date.now(), tags }))
    .run;
}

async function logSteps(call: MlflowCall, run_id: string, steps: readonly StepMetrics[]): Promise<void> {
  const timestamp = Date.now();
  const rows = steps.map((each) =>
    scalarsOf(each).map(([name, value]) => ({ key: keyOf(name), value, step: each.step, timestamp })),
  );
  // Whole steps where they fit, so that the highest step on the server is a complete one.
  const widest = Math.max(1, ...rows.map((row) => row.length));
  for (const some of chunks(rows, Math.max(1, Math.floor(LIMITS.metrics / widest)))) {
    for (const metrics of chunks(some.flat(), LIMITS.metrics)) await call("runs/log-batch", { run_id, metrics });
  }
}

/** Nested keys are joined with dots, and a list is given as JSON. */
function paramsOf(spec: Record<string, unknown>, prefix = ""): { key: string; value: string }[] {
  return Object.entries(spec).flatMap(([name, value]) => {
    if (isRecord(value)) return paramsOf(value, `${prefix}${name}.`);
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return { key: keyOf(prefix + name), value: [...text].slice(0, LIMITS.valueLength).join("") };
  });
}

/** A key must also pass for a relative path in its normal form. */
function keyOf(name: string): string {
  const parts = name.slice(0, LIMITS.keyLength).split("/");
  return parts.map((part) => part.replace(/^\.+|[^\p{L}\p{N}_. -]/gu, "_") || "_").join("/");
}
