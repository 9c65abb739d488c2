import type { Selectable } from "kysely";
import { TunesmithError } from "../../../domain/errors.ts";
import type { PinnedModels } from "../../../domain/models/pinned-model.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import type { Checkpoint } from "../../../domain/runs/checkpoint.ts";
import { type RunKindName, UNFINISHED } from "../../../domain/runs/kind-names.ts";
import type { Progress, Run, RunAnnotation, RunStatus, Sample, StepMetrics } from "../../../domain/runs/run.ts";
import type { AttemptId, NewRun, RunAttempt, RunCounts, RunFilter, RunStore } from "../../../ports/run-store.ts";
import { lockDependencies } from "../deletion/locks.ts";
import { inTransaction, nextNumber, pageOf, serialId } from "../queries.ts";
import type { Database, DatabaseTables, RunItemTable } from "../tables.ts";
import { keptCheckpoints, keptRuns, removedPosition, requireCheckpoints } from "./kept-rows.ts";
import { withinQueueLimit } from "./queue-limit.ts";
import { cancelChildren, requeueRunningChildren, SqlRunAttempt, updateRun } from "./sql-run-attempt.ts";

const WAITING = JSON.stringify({ stage: "queued", done: 0, total: 0 } satisfies Progress);

export class SqlRunStore implements RunStore {
  constructor(private readonly db: Database) {}

  create({ idPrefix, spec, models, warnings, request, needs, childOf }: NewRun): Promise<Run> {
    return inTransaction(this.db, async (tx) => {
      await lockDependencies(tx, needs);
      if (needs) await requireCheckpoints(tx, models);
      if (childOf) await updateRun(tx, childOf.parent, { crashes: 0 });
      const row = await tx
        .insertInto("runs")
        .values({
          id: serialId(idPrefix, await nextNumber(tx, `runs/${idPrefix}`)),
          position: await nextNumber(tx, "runs"),
          kind: spec.kind,
          status: "queued",
          spec: JSON.stringify(spec),
          models: JSON.stringify(models),
          progress: WAITING,
          warnings: JSON.stringify(warnings),
          attempt: 0,
          crashes: 0,
          archived: 0,
          request_key: request?.key ?? null,
          request_digest: request?.digest ?? null,
          parent: childOf?.parent.run,
          child_key: childOf?.key,
          created_at: new Date().toISOString(),
        })
        .onConflict((conflict) => conflict.column("request_key").doNothing())
        .returningAll()
        .executeTakeFirst();
      if (!row) throw new TunesmithError("conflict", "A run with this Idempotency-Key exists already.");
      return toRun(row);
    });
  }

  async find(id: string): Promise<Run | undefined> {
    const row = await keptRuns(this.db).selectAll().where("id", "=", id).executeTakeFirst();
    return row && toRun(row);
  }

  async findByRequest(key: string): Promise<{ run: Run; digest: string } | undefined> {
    const row = await keptRuns(this.db).selectAll().where("request_key", "=", key).executeTakeFirst();
    return row?.request_digest ? { run: toRun(row), digest: row.request_digest } : undefined;
  }

  async findChild(parent: string, key: string): Promise<Run | undefined> {
    const children = keptRuns(this.db).selectAll().where("parent", "=", parent);
    const row = await children.where("child_key", "=", key).executeTakeFirst();
    return row && toRun(row);
  }

  list({ kind, status, archived, parent }: RunFilter, page: PageRequest): Promise<Page<Run>> {
    let query = keptRuns(this.db).selectAll();
    if (kind) query = query.where("kind", "=", kind);
    if (status) query = query.where("status", "=", status);
    if (archived !== undefined) query = query.where("archived", "=", Number(archived));
    if (parent !== undefined) query = query.where("parent", parent === null ? "is" : "=", parent);
    return pageOf(query, "desc", page, toRun);
  }

  async census(): Promise<RunCounts> {
    const groups = await keptRuns(this.db)
      .select(["kind", "status"])
      .select(({ fn }) => [fn.countAll().as("count"), fn.min(fn.coalesce("requeued_at", "created_at")).as("since")])
      .where((eb) => eb.or([eb("parent", "is", null), eb("status", "!=", "queued")]))
      .groupBy(["kind", "status"])
      .orderBy("since")
      .$narrowType<{ status: RunStatus }>()
      .execute();
    return {
      counts: groups.map(({ kind, status, count }) => ({ kind, status, count: Number(count) })),
      queuedSince: groups.find(({ status }) => status === "queued")?.since,
    };
  }

  async models(id: string): Promise<PinnedModels> {
    const row = await keptRuns(this.db).select("models").where("id", "=", id).executeTakeFirstOrThrow();
    return JSON.parse(row.models);
  }

  async annotate(id: string, { archived, note }: RunAnnotation): Promise<void> {
    await this.db
      .updateTable("runs")
      .set({ archived: archived === undefined ? undefined : Number(archived), note })
      .where("id", "=", id)
      .execute();
  }

  claim(id: string, parent?: AttemptId): Promise<RunAttempt | undefined> {
    return this.db.transaction().execute(async (tx) => {
      if (parent) await updateRun(tx, parent);
      const before = await lockRun(tx, id);
      const claimable: readonly string[] = parent ? [...UNFINISHED, "cancelled"] : UNFINISHED;
      if (!before || before.parent !== (parent?.run ?? null) || !claimable.includes(before.status)) return undefined;
      // A child that keeps killing the process then fails by itself, and its parent can go on without it.
      const crashed = before.status === "running" && !(await requeueRunningChildren(tx, id, { crashed: true }));
      const row = await tx
        .updateTable("runs")
        .set({
          status: "running",
          attempt: before.attempt + 1,
          crashes: before.crashes + Number(crashed),
          started_at: before.started_at ?? new Date().toISOString(),
          finished_at: null,
        })
        .where("id", "=", id)
        .returningAll()
        .executeTakeFirstOrThrow();
      const { step } = await keptCheckpoints(tx)
        .select((eb) => eb.fn.max<number | null>("position").as("step"))
        .where("run_id", "=", id)
        .executeTakeFirstOrThrow();
      await tx
        .deleteFrom("run_metrics")
        .where("run_id", "=", id)
        .where("position", ">=", step ?? 0)
        .execute();
      return new SqlRunAttempt(this.db, toRun(row), row.attempt, row.crashes);
    });
  }

  cancel(id: string): Promise<void> {
    return inTransaction(this.db, async (tx) => {
      await tx
        .updateTable("runs")
        .set({ status: "cancelled", finished_at: new Date().toISOString() })
        .where("id", "=", id)
        .where("status", "in", UNFINISHED)
        .execute();
      await cancelChildren(tx, id);
    });
  }

  requeue(id: string, { evenIfSucceeded = false } = {}): Promise<void> {
    return inTransaction(this.db, async (tx) => {
      const status = (await lockRun(tx, id))?.status;
      const retriesFailures = status === "failed" || (status === "succeeded" && evenIfSucceeded);
      if (!retriesFailures && status !== "cancelled") return;
      const queue = tx
        .updateTable("runs")
        .set({ status: "queued", progress: WAITING, crashes: 0, result: null, error: null, finished_at: null })
        .set({ requeued_at: new Date().toISOString() });
      await queue.where("id", "=", id).execute();
      if (retriesFailures) await queue.where("parent", "=", id).where("status", "=", "failed").execute();
    });
  }

  remove(id: string): Promise<boolean> {
    return inTransaction(this.db, async (tx) => {
      const { numUpdatedRows } = await tx
        .updateTable("runs")
        .set({ status: "deleted", request_key: null })
        .where("id", "=", id)
        .where("status", "not in", [...UNFINISHED, "deleted"])
        .executeTakeFirstOrThrow();
      if (numUpdatedRows === 0n) return false;
      for (const table of ["run_checkpoints", "usage", "budgets"] as const) {
        await tx.deleteFrom(table).where("run_id", "=", id).execute();
      }
      await tx.insertInto("leftovers").values({ kind: "run", id }).execute();
      return true;
    });
  }

  withinQueueLimit<T>(limit: number, change: (store: RunStore) => Promise<T>): Promise<T> {
    return withinQueueLimit(this.db, limit, (tx) => change(new SqlRunStore(tx)));
  }

  metrics(id: string, page: PageRequest): Promise<Page<StepMetrics>> {
    return this.items("run_metrics", id, page);
  }

  samples(id: string, page: PageRequest): Promise<Page<Sample>> {
    return this.items("run_samples", id, page);
  }

  checkpoints(id: string, page: PageRequest): Promise<Page<Checkpoint>> {
    const query = keptCheckpoints(this.db).select(["position", "body"]).where("run_id", "=", id);
    return pageOf(query, "asc", page, (row) => JSON.parse(row.body));
  }

  async removeCheckpoint(id: string, step: number): Promise<void> {
    await this.db
      .updateTable("run_checkpoints")
      .set({ position: removedPosition(step) })
      .where("run_id", "=", id)
      .where("position", "=", step)
      .execute();
  }

  async removedCheckpoints(): Promise<{ run: string; checkpoint: Checkpoint }[]> {
    const rows = await this.db
      .selectFrom("run_checkpoints")
      .select(["run_id", "body"])
      .where("position", "<", 0)
      .execute();
    return rows.map(({ run_id, body }) => ({ run: run_id, checkpoint: JSON.parse(body) }));
  }

  async forgetCheckpoint(id: string, step: number): Promise<void> {
    await this.db
      .deleteFrom("run_checkpoints")
      .where("run_id", "=", id)
      .where("position", "=", removedPosition(step))
      .execute();
  }

  private items<Item>(table: RunItemTable, id: string, page: PageRequest): Promise<Page<Item>> {
    const query = this.db.selectFrom(table).select(["position", "body"]).where("run_id", "=", id);
    return pageOf(query, "asc", page, (row) => JSON.parse(row.body));
  }
}

/** Reads a run's row and locks it for the transaction. To avoid deadlocks, lock a parent before its children. */
function lockRun(tx: Database, id: string): Promise<Selectable<DatabaseTables["runs"]> | undefined> {
  return tx
    .updateTable("runs")
    .set((eb) => ({ attempt: eb.ref("attempt") }))
    .where("id", "=", id)
    .returningAll()
    .executeTakeFirst();
}

function toRun(row: Selectable<DatabaseTables["runs"]>): Run {
  return {
    id: row.id,
    kind: row.kind as RunKindName,
    status: row.status as RunStatus,
    parent: row.parent,
    spec: JSON.parse(row.spec),
    progress: JSON.parse(row.progress),
    warnings: JSON.parse(row.warnings),
    result: row.result === null ? null : JSON.parse(row.result),
    error: row.error === null ? null : JSON.parse(row.error),
    archived: row.archived === 1,
    note: row.note,
    created_at: row.created_at,
    started_at: row.started_at,
    finished_at: row.finished_at,
  };
}
