import { hasCode, messageOf } from "../../../domain/errors.ts";
import type { Run } from "../../../domain/runs/run.ts";
import type { ServerConnection } from "../context.ts";
import { RunStoppedError } from "../exit.ts";
import { progressView } from "../progress.ts";
import { type SpecFile, uploadSpecFiles } from "../spec-file.ts";
import { headline } from "./training-figures.ts";

export async function runSpec(connection: ServerConnection, file: SpecFile): Promise<Run> {
  const spec = await uploadSpecFiles(connection, file);
  connection.terminal.interrupted.throwIfAborted();
  // The request is not aborted: the server might create the run anyway, and nobody would be left to cancel it.
  const run = await connection.client.startRun(spec);
  connection.output.note(`Started ${run.id}`);
  return followRun(connection, run);
}

/** Shows a run's progress until it succeeds, and throws `RunStoppedError` if it ends otherwise. Ctrl-C cancels it. */
export async function followRun(connection: ServerConnection, started: Run): Promise<Run> {
  const { client, output, terminal } = connection;
  const run = await watch(connection, started, terminal.interrupted).catch(async (error: unknown) => {
    if (!terminal.interrupted.aborted) throw error;
    output.note(`Cancelling ${started.id}. Press Ctrl-C again to leave at once.`);
    await cancelling(connection, started.id, client.cancelRun(started.id));
    let last = started;
    for await (const { event, data } of client.events(started.id)) if (event === "run") last = data;
    return last;
  });
  if (run.status !== "succeeded") throw new RunStoppedError(run, terminal);
  return run;
}

/** Shows each eval run's progress in turn, however it ends. Ctrl-C rejects, and leaves the runs to the caller. */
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

/** What finished first needs no cancelling. Any other failure is told here, since after Ctrl-C no error is printed. */
export async function cancelling({ output }: ServerConnection, id: string, request: Promise<unknown>): Promise<void> {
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
  const warned = new Set<string>();
  let run = started;
  let detail: string | undefined;
  try {
    for await (const { event, data } of client.events(run.id, { signal })) {
      if (event === "metrics") detail = headline(run.kind, data) ?? detail;
      if (event !== "run") continue;
      run = data;
      for (const warning of run.warnings.filter((each) => !warned.has(each))) {
        view.stop();
        output.warn(warning);
        warned.add(warning);
      }
      const { progress } = run;
      view.show(progress.stage === "training" ? { detail, ...progress } : progress);
    }
    return run;
  } finally {
    view.stop();
  }
}
