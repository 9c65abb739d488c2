import { collect } from "../../../domain/page.ts";
import { isFinished, type Run } from "../../../domain/runs/run.ts";
import type { CheckpointEval } from "../../../domain/training/checkpoint-evals.ts";
import type { ServerConnection } from "../context.ts";
import { CheckFailedError, cancelledNote } from "../exit.ts";
import { table } from "../table.ts";
import { cancelling, watchEach } from "./follow.ts";
import { formatResult, formatScore } from "./results.ts";

/** Prints a run's result once the evals of its checkpoints are over too, as a private server stops with its last command. */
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
      await cancelling(connection, each.run, client.cancelRun(each.run));
      output.note(cancelledNote(terminal, "eval", each.run));
    }
    throw error;
  }
  const evals = await collect(client.checkpointEvals(run.id));
  output.result({ ...run, evals }, `${formatResult(run)}\n\n${formatCheckpointScores(evals)}`);
  if (evals.some(({ status }) => status !== "succeeded")) throw new CheckFailedError();
}

export function formatCheckpointScores(evals: readonly CheckpointEval[]): string {
  const rows = evals.flatMap(({ step, eval: name, run, status, scores }) =>
    scores
      ? Object.entries(scores).map(([scorer, score]) => [step, name, run, scorer, formatScore(score)])
      : [[step, name, run, null, status]],
  );
  return rows.length === 0 ? "" : table([["STEP", "EVAL", "RUN", "SCORER", "SCORE"], ...rows]);
}
