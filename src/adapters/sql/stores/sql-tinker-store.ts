import { type TinkerCheckpoint, type TinkerRun, tinkerPath } from "../../../domain/serving/tinker-records.ts";
import type { OffsetPage, OffsetRange, TinkerStore } from "../../../ports/tinker-store.ts";
import { nextNumber } from "../queries.ts";
import type { Database } from "../tables.ts";

export class SqlTinkerStore implements TinkerStore {
  constructor(private readonly db: Database) {}

  async addRun(run: TinkerRun): Promise<void> {
    const position = await nextNumber(this.db, "tinker_runs");
    const row = { id: run.id, position, created_at: run.createdAt, body: JSON.stringify(run) };
    await this.db.insertInto("tinker_runs").values(row).execute();
  }

  async run(id: string): Promise<TinkerRun | undefined> {
    return (await bodies<TinkerRun>(this.db.selectFrom("tinker_runs").select("body").where("id", "=", id)))[0];
  }

  runs(slice: OffsetRange): Promise<OffsetPage<TinkerRun>> {
    return this.slice("tinker_runs", slice);
  }

  async putCheckpoint(checkpoint: TinkerCheckpoint): Promise<void> {
    const position = await nextNumber(this.db, "tinker_checkpoints");
    const content = {
      created_at: checkpoint.createdAt,
      expires_at: checkpoint.expiresAt ?? null,
      body: JSON.stringify(checkpoint),
    };
    await this.db
      .insertInto("tinker_checkpoints")
      .values({ path: tinkerPath(checkpoint), run_id: checkpoint.runId, position, ...content })
      .onConflict((conflict) => conflict.column("path").doUpdateSet(content))
      .execute();
  }

  async checkpoint(path: string): Promise<TinkerCheckpoint | undefined> {
    return (await this.checkpointsWhere("path", "=", path))[0];
  }

  checkpoints(slice: OffsetRange): Promise<OffsetPage<TinkerCheckpoint>> {
    return this.slice("tinker_checkpoints", slice);
  }

  checkpointsOf(runId: string): Promise<TinkerCheckpoint[]> {
    return this.checkpointsWhere("run_id", "=", runId);
  }

  expiredBy(time: string): Promise<TinkerCheckpoint[]> {
    return this.checkpointsWhere("expires_at", "<=", time);
  }

  async deleteCheckpoint(path: string): Promise<void> {
    await this.db.deleteFrom("tinker_checkpoints").where("path", "=", path).execute();
  }

  private checkpointsWhere(
    column: "path" | "run_id" | "expires_at",
    operator: "=" | "<=",
    value: string,
  ): Promise<TinkerCheckpoint[]> {
    const all = this.db
      .selectFrom("tinker_checkpoints")
      .select("body")
      .orderBy("created_at", "desc")
      .orderBy("position", "desc");
    return bodies(all.where(column, operator, value));
  }

  private async slice<T>(
    table: "tinker_runs" | "tinker_checkpoints",
    { limit, offset }: OffsetRange,
  ): Promise<OffsetPage<T>> {
    const all = this.db.selectFrom(table);
    const { total } = await all.select((eb) => eb.fn.countAll().as("total")).executeTakeFirstOrThrow();
    const items = await bodies<T>(
      all.select("body").orderBy("created_at", "desc").orderBy("position", "desc").limit(limit).offset(offset),
    );
    return { items, total: Number(total) };
  }
}

async function bodies<T>(query: { execute(): Promise<{ body: string }[]> }): Promise<T[]> {
  return (await query.execute()).map(({ body }) => JSON.parse(body));
}
