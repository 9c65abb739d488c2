import type { Updateable } from "kysely";
import { chunks } from "../../domain/collections.ts";
import { TunesmithError } from "../../domain/errors.ts";
import type { Checkpoint } from "../../domain/runs/checkpoint.ts";
import type { Progress, Run, Sample, StepMetrics } from "../../domain/runs/run.ts";
import type { RunAttempt, RunOutcome } from "../../ports/run-store.ts";
import { STATEMENT_ROWS } from "./queries.ts";
import type { Database, RunItemTable, Tables } from "./tables.ts";

type RunChange = Updateable<Tables["runs"]>;

const MADE_PROGRESS: RunChange = { crashes: 0 };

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
    return this.add("run_samples", items, MADE_PROGRESS);
  }

  dropSamples(from: number): Promise<void> {
    return this.db.transaction().execute(async (tx) => {
      await this.update(tx, {});
      await tx.deleteFrom("run_samples").where("run_id", "=", this.run.id).where("position", ">=", from).execute();
    });
  }

  addCheckpoint(checkpoint: Checkpoint): Promise<void> {
    return this.add("run_checkpoints", [[checkpoint.step, checkpoint]], MADE_PROGRESS);
  }

  end(outcome: RunOutcome): Promise<void> {
    return this.update(this.db, {
      status: outcome.status,
      result: outcome.status === "succeeded" ? JSON.stringify(outcome.result) : null,
      error: outcome.status === "failed" ? JSON.stringify(outcome.error) : null,
      [outcome.status === "queued" ? "requeued_at" : "finished_at"]: new Date().toISOString(),
    });
  }

  private add(table: RunItemTable, items: readonly (readonly [number, object])[], change: RunChange): Promise<void> {
    return this.db.transaction().execute(async (tx) => {
      await this.update(tx, change);
      for (const some of chunks(items, STATEMENT_ROWS)) {
        await tx
          .insertInto(table)
          .values(some.map(([position, item]) => ({ run_id: this.run.id, position, body: JSON.stringify(item) })))
          .onConflict((conflict) =>
            conflict.columns(["run_id", "position"]).doUpdateSet((eb) => ({ body: eb.ref("excluded.body") })),
          )
          .execute();
      }
    });
  }

  /** Every write passes through here. In a transaction it also locks the run's row until the commit. */
  private async update(db: Database, change: RunChange): Promise<void> {
    const { numUpdatedRows } = await db
      .updateTable("runs")
      .set({ ...change, attempt: this.number })
      .where("id", "=", this.run.id)
      .where("attempt", "=", this.number)
      .where("status", "=", "running")
      .executeTakeFirstOrThrow();
    if (numUpdatedRows === 0n) throw new TunesmithError("conflict", `Run ${this.run.id} was cancelled or taken over.`);
  }
}
