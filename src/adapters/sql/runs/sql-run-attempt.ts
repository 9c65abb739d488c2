import type { Updateable } from "kysely";
import { chunks } from "../../../domain/collections.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { Checkpoint } from "../../../domain/runs/checkpoint.ts";
import { UNFINISHED } from "../../../domain/runs/kind-names.ts";
import type { Progress, Run, Sample, StepMetrics } from "../../../domain/runs/run.ts";
import type { AttemptId, RunAttempt, RunOutcome } from "../../../ports/run-store.ts";
import { STATEMENT_ROWS } from "../queries.ts";
import type { Database, DatabaseTables, RunItemTable } from "../tables.ts";

type RunRowUpdate = Updateable<DatabaseTables["runs"]>;
type RunItems = readonly (readonly [position: number, item: object])[];

export class SqlRunAttempt implements RunAttempt {
  constructor(
    private readonly db: Database,
    readonly run: Run,
    readonly number: number,
    readonly crashes: number,
  ) {}

  report({ progress, warnings }: { progress?: Progress; warnings?: readonly string[] }): Promise<void> {
    return this.update(this.db, {
      progress: progress && JSON.stringify(progress),
      warnings: warnings && JSON.stringify(warnings),
    });
  }

  addMetrics(metrics: StepMetrics): Promise<void> {
    return this.add("run_metrics", [[metrics.step, metrics]], {});
  }

  addSamples(samples: readonly Sample[]): Promise<void> {
    const items = samples.map((sample) => [sample.index, sample] as const);
    return this.db.transaction().execute(async (tx) => {
      await this.update(tx, {});
      if (this.crashes > 0) await clearCrashes(tx, this.run.id, samples);
      await putItems(tx, "run_samples", this.run.id, items);
    });
  }

  dropSamples(from: number): Promise<void> {
    return this.db.transaction().execute(async (tx) => {
      await this.update(tx, {});
      await tx.deleteFrom("run_samples").where("run_id", "=", this.run.id).where("position", ">=", from).execute();
    });
  }

  addCheckpoint(checkpoint: Checkpoint): Promise<void> {
    return this.add("run_checkpoints", [[checkpoint.step, checkpoint]], { crashes: 0 });
  }

  end(outcome: RunOutcome): Promise<void> {
    return this.db.transaction().execute(async (tx) => {
      await this.update(tx, {
        status: outcome.status,
        result: outcome.status === "succeeded" ? JSON.stringify(outcome.result) : null,
        error: outcome.status === "failed" ? JSON.stringify(outcome.error) : null,
        [outcome.status === "queued" ? "requeued_at" : "finished_at"]: new Date().toISOString(),
      });
      if (outcome.status === "queued") await requeueRunningChildren(tx, this.run.id, { crashed: false });
      else await cancelChildren(tx, this.run.id);
    });
  }

  private add(table: RunItemTable, items: RunItems, change: RunRowUpdate): Promise<void> {
    return this.db.transaction().execute(async (tx) => {
      await this.update(tx, change);
      await putItems(tx, table, this.run.id, items);
    });
  }

  /** Every write of the attempt goes through this check that it still owns the run. */
  private update(db: Database, change: RunRowUpdate): Promise<void> {
    return updateRun(db, { run: this.run.id, number: this.number }, change);
  }
}

/** Updates a run, or rejects with `conflict` once the attempt is over. In a transaction it also locks the run's row. */
export async function updateRun(db: Database, attempt: AttemptId, change: RunRowUpdate = {}): Promise<void> {
  const { numUpdatedRows } = await db
    .updateTable("runs")
    .set({ ...change, attempt: attempt.number })
    .where("id", "=", attempt.run)
    .where("attempt", "=", attempt.number)
    .where("status", "=", "running")
    .executeTakeFirstOrThrow();
  if (numUpdatedRows === 0n) throw attemptOver(attempt);
}

export async function cancelChildren(tx: Database, parent: string): Promise<void> {
  await tx
    .updateTable("runs")
    .set({ status: "cancelled", finished_at: new Date().toISOString() })
    .where("parent", "=", parent)
    .where("status", "in", UNFINISHED)
    .execute();
}

/** Ends the attempts at a run's children, so that they can write no more. Returns whether there were any. */
export async function requeueRunningChildren(
  tx: Database,
  parent: string,
  { crashed }: { crashed: boolean },
): Promise<boolean> {
  const { numUpdatedRows } = await tx
    .updateTable("runs")
    .set((eb) => ({ status: "queued", crashes: eb("crashes", "+", Number(crashed)) }))
    .where("parent", "=", parent)
    .where("status", "=", "running")
    .executeTakeFirstOrThrow();
  return numUpdatedRows > 0n;
}

/**
 * Resets a run's count of crashes when it is about to save progress. Samples count as progress only if the last one is
 * new: pipelines and RL runs save theirs again on each attempt, so one that always crashes at the same place would
 * never fail.
 */
export async function clearCrashes(tx: Database, run: string, samples?: readonly Sample[]): Promise<void> {
  let clear = tx.updateTable("runs").set({ crashes: 0 }).where("id", "=", run).where("crashes", ">", 0);
  if (samples) {
    const last = samples.reduce((highest, { index }) => Math.max(highest, index), 0);
    const saved = tx
      .selectFrom("run_samples")
      .select("position")
      .where("run_id", "=", run)
      .where("position", "=", last);
    clear = clear.where((eb) => eb.not(eb.exists(saved)));
  }
  await clear.execute();
}

export function attemptOver({ run }: AttemptId): TunesmithError {
  return new TunesmithError("conflict", `Run ${run} was cancelled or taken over.`);
}

/** Stores metrics, samples or checkpoints. An item replaces any at the same position. */
export async function putItems(tx: Database, table: RunItemTable, run: string, items: RunItems): Promise<void> {
  // PostgreSQL refuses to write a row twice in a statement, and two writers in different orders would deadlock.
  const ordered = [...new Map(items)].sort(([a], [b]) => a - b);
  for (const some of chunks(ordered, STATEMENT_ROWS)) {
    await tx
      .insertInto(table)
      .values(some.map(([position, item]) => ({ run_id: run, position, body: JSON.stringify(item) })))
      .onConflict((conflict) =>
        conflict.columns(["run_id", "position"]).doUpdateSet((eb) => ({ body: eb.ref("excluded.body") })),
      )
      .execute();
  }
}
