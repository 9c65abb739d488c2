import { chunks, isRecord } from "../../domain/collections.ts";
import { hasCode, TunesmithError } from "../../domain/errors.ts";
import type { EnvVars } from "../../domain/operations/access/environment.ts";
import type { Run, RunStatus, StepMetrics } from "../../domain/runs/run.ts";
import { scalarsOf } from "../../domain/runs/scalars.ts";
import type { TrackedRun, Tracker } from "../../ports/tracker.ts";
import { HttpClient } from "../shared/http-client.ts";

interface MlflowSettings {
  readonly base_url: string;
  readonly api_key_env?: string;
  readonly experiment: string;
}

/** MLflow refuses a whole batch that exceeds any of these limits. */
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
  /** The value of each metric at its highest step. */
  readonly data?: { readonly metrics?: readonly { readonly step?: number | string }[] };
}

type MlflowCall = <T>(path: string, body?: object) => Promise<T>;

/** Logs runs through MLflow's REST API. MLflow cannot delete a metric, so a repeated step keeps its first values. */
export class MlflowTracker implements Tracker {
  private readonly http: HttpClient;

  constructor(
    private readonly settings: MlflowSettings,
    private readonly env: EnvVars,
  ) {
    this.http = new HttpClient(env);
  }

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
      const response = await this.http.request(`${base_url.replace(/\/+$/, "")}/api/2.0/mlflow/${path}`, {
        method: body ? "POST" : "GET",
        headers: { "content-type": "application/json", authorization: key ? `Bearer ${key}` : undefined },
        body: body && JSON.stringify(body),
        signal,
      });
      const answer = await response.body.json().catch(() => undefined);
      if (response.statusCode === 200 && isRecord(answer)) return answer as T;
      // Only the error code is reported, because a gateway's message may quote the API key and a run's warnings are
      // stored.
      const code = isRecord(answer) ? /^[A-Z_]+$/.exec(String(answer.error_code))?.[0] : undefined;
      throw new TunesmithError(
        code === "RESOURCE_DOES_NOT_EXIST" ? "not_found" : "provider_failed",
        `${base_url} answered ${path} with HTTP ${response.statusCode}${code ? `, ${code}` : ""}.`,
      );
    };
  }
}

async function experimentId(call: MlflowCall, name: string): Promise<string> {
  type Experiment = { experiment_id: string };
  const path = `experiments/get-by-name?experiment_name=${encodeURIComponent(name)}`;
  const find = async (): Promise<Experiment> => (await call<{ experiment: Experiment }>(path)).experiment;
  const experiment = await find().catch((error: unknown) => {
    if (!hasCode(error, "not_found")) throw error;
    // If creating the experiment fails, another run may just have created it, so it is looked up again.
    return call<Experiment>("experiments/create", { name }).catch((refusal) =>
      find().catch(() => Promise.reject(refusal)),
    );
  });
  return experiment.experiment_id;
}

async function findOrCreate(
  call: MlflowCall,
  experiment_id: string,
  { id, kind, created_at }: Run,
): Promise<MlflowRun> {
  // Run ids such as e001 repeat between data folders, so the creation time is part of the identity.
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
  // Each batch holds whole steps where they fit, so that the highest step on the server is complete.
  const widest = Math.max(1, ...rows.map((row) => row.length));
  for (const some of chunks(rows, Math.max(1, Math.floor(LIMITS.metrics / widest)))) {
    for (const metrics of chunks(some.flat(), LIMITS.metrics)) await call("runs/log-batch", { run_id, metrics });
  }
}

/** Flattens a spec into MLflow params. Nested keys are joined with dots, and lists are written as JSON. */
function paramsOf(spec: Record<string, unknown>, prefix = ""): { key: string; value: string }[] {
  return Object.entries(spec).flatMap(([name, value]) => {
    if (isRecord(value)) return paramsOf(value, `${prefix}${name}.`);
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return { key: keyOf(prefix + name), value: [...text].slice(0, LIMITS.valueLength).join("") };
  });
}

/** Makes a valid MLflow key, which has a limited alphabet and must also be a normalised relative path. */
function keyOf(name: string): string {
  const parts = name.slice(0, LIMITS.keyLength).split("/");
  return parts.map((part) => part.replace(/^\.+|[^\p{L}\p{N}_. -]/gu, "_") || "_").join("/");
}
