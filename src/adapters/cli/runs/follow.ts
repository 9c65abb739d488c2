import { hasCode, messageOf } from "../../../domain/errors.ts";
import { collect } from "../../../domain/page.ts";
import { isFinished, type RunKindName } from "../../../domain/runs/kind-names.ts";
import type { Run } from "../../../domain/runs/run.ts";
import type { RunSpec } from "../../../domain/runs/spec-schemas.ts";
import type { CheckpointEval } from "../../../domain/training/checkpoint-evals.ts";
import { metricInWords } from "../../../domain/tuning/conclusion.ts";
import type { Trial } from "../../../domain/tuning/trial.ts";
import type { TunesmithClient } from "../../client/client.ts";
import type { ServerConnection } from "../context.ts";
import { cancelledNote, ExitCodeError, RunStoppedError } from "../exit.ts";
import { progressView } from "../progress.ts";
import { type SpecFile, uploadSpecFiles } from "../spec-file.ts";
import { formatCheckpointScores, formatResult, formatScore } from "./results.ts";

/** For each kind of training, the metric that is shown on the progress line. */
const PROGRESS_METRICS: Partial<Record<RunKindName, { label: string; key: string }>> = {
  sft: { label: "loss", key: "train_mean_nll" },
  dpo: { label: "loss", key: "dpo_loss" },
  grpo: { label: "reward", key: "env/all/reward/total" },
  distill: { label: "KL", key: "teacher_kl" },
};

/** Uploads a spec's local files, starts its run, and waits for the run to succeed. */
export async function runSpec(connection: ServerConnection, file: SpecFile): Promise<Run> {
  const spec = await uploadSpecFiles(connection, file);
  connection.terminal.interrupted.throwIfAborted();
  // Ctrl-C does not abort this request, because the server might still create the run and nobody would cancel it.
  const run: Run = await connection.client.startRun(spec as RunSpec);
  connection.output.note(`Started ${run.id}`);
  return followRun(connection, run);
}

/** Shows a run's progress until it succeeds, and throws `RunStoppedError` if it ends otherwise. Ctrl-C cancels it. */
export async function followRun(connection: ServerConnection, started: Run): Promise<Run> {
  const { client, output, terminal } = connection;
  const run = await watch(connection, started, terminal.interrupted).catch(async (error: unknown) => {
    if (!terminal.interrupted.aborted) throw error;
    output.note(`Cancelling ${started.id}. Press Ctrl-C again to leave at once.`);
    await awaitCancel(connection, started.id, client.cancelRun(started.id));
    let last = started;
    for await (const { event, data } of client.events(started.id)) if (event === "run") last = data;
    return last;
  });
  if (run.status !== "succeeded") throw new RunStoppedError(run, terminal);
  return run;
}

/** Shows each eval run's progress in turn, whether or not it succeeds. Ctrl-C rejects without cancelling the runs. */
export async function watchEach(
  connection: ServerConnection,
  runs: readonly { run: string; model: string; eval: string }[],
): Promise<void> {
  const { client, output, terminal } = connection;
  for (const [i, { run, model, eval: name }] of runs.entries()) {
    output.note(`[${i + 1}/${runs.length}] ${run}: ${model} on ${name}`);
    await watch(connection, await client.run(run), terminal.interrupted);
  }
}

/**
 * Awaits a cancel request, ignoring the conflict that means the work had already finished. Any other failure is printed
 * here, because the CLI prints no error after Ctrl-C.
 */
export async function awaitCancel({ output }: ServerConnection, id: string, request: Promise<unknown>): Promise<void> {
  try {
    await request;
  } catch (error) {
    if (hasCode(error, "conflict")) return;
    output.warn(`${id} could not be cancelled, and may carry on. ${messageOf(error)}`);
    throw error;
  }
}

async function watch({ client, output, terminal }: ServerConnection, started: Run, signal: AbortSignal): Promise<Run> {
  const view = progressView(terminal);
  const metric = PROGRESS_METRICS[started.kind];
  const warned = new Set<string>();
  const news = started.kind === "tune" ? tuneNews(client, started) : undefined;
  let run = started;
  let detail: string | undefined;
  try {
    for await (const { event, data } of client.events(run.id, { signal })) {
      if (event === "metrics" && metric) {
        const value = data[metric.key];
        if (typeof value === "number") detail = `${metric.label} ${value.toFixed(3)}`;
      }
      if (event !== "run") continue;
      run = data;
      for (const warning of run.warnings.filter((each) => !warned.has(each))) {
        view.stop();
        output.warn(warning);
        warned.add(warning);
      }
      for (const line of (await news?.(run)) ?? []) {
        view.stop();
        output.note(line);
      }
      const { progress } = run;
      view.show(progress.stage === "training" ? { detail, ...progress } : progress);
    }
    return run;
  } finally {
    view.stop();
  }
}

/** Returns a function that gives what there is to say of a tune run since its last call: the task, and then each trial. */
function tuneNews(client: TunesmithClient, { id, spec }: Run<"tune">): (run: Run) => Promise<string[]> {
  const columns = spec.columns ? `Input: ${spec.columns.input}. Target: ${spec.columns.target}. ` : "";
  const task = spec.multi_label ? "classification with several labels to a row" : spec.task;
  const lines = [`${columns}Task: ${task}, scored by ${metricInWords(spec.metric)}. Budget: ${spec.minutes} min.`];
  let [told, activity] = [0, ""];
  return async ({ progress: { detail = "" } }) => {
    // The counts in the activity change all the time, and a trial ends only when its words change.
    const words = detail.replace(/\d+/g, "");
    const trials = words === activity ? [] : (await collect(client.samples<Trial>(id))).slice(told);
    activity = words;
    told += trials.length;
    for (const trial of trials) {
      if (trial.skipped === undefined && trial.refitted) continue;
      const outcome = trial.skipped === undefined ? formatScore(trial.validation) : `skipped, ${trial.skipped}`;
      lines.push(`${trial.candidate} (${trial.method}): ${outcome}`);
    }
    return lines.splice(0);
  };
}

/**
 * Waits for the evals of a run's checkpoints and then prints its result. Without the wait, a private server would stop
 * with this command and leave the evals unfinished.
 */
export async function printWithScores(connection: ServerConnection, run: Run): Promise<void> {
  const { client, output, terminal } = connection;
  if (run.spec.evals === undefined) return output.result(run, formatResult(run));
  const unfinished = async (): Promise<CheckpointEval[]> =>
    (await collect(client.checkpointEvals(run.id))).filter(({ status }) => !isFinished(status));
  try {
    await watchEach(connection, await unfinished());
  } catch (error) {
    if (!terminal.interrupted.aborted) throw error;
    for (const each of (await unfinished()).reverse()) {
      await awaitCancel(connection, each.run, client.cancelRun(each.run));
      output.note(cancelledNote(terminal, "eval", each.run));
    }
    throw error;
  }
  const evals = await collect(client.checkpointEvals(run.id));
  output.result({ ...run, evals }, `${formatResult(run)}\n\n${formatCheckpointScores(evals)}`);
  if (evals.some(({ status }) => status !== "succeeded")) throw new ExitCodeError();
}
