import { type TinkerCheckpoint, type TinkerRun, tinkerPath } from "../../../domain/serving/tinker-records.ts";
import type { OffsetPage, OffsetRange, TinkerStore } from "../../../ports/tinker-store.ts";
import { nextNumber } from "../queries.ts";
import type { Database } from "../tables.ts";

type TinkerTable = "tinker_runs" | "tinker_checkpoints";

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

  runs(range: OffsetRange): Promise<OffsetPage<TinkerRun>> {
    return this.page("tinker_runs", range);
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
    return (await bodies<TinkerCheckpoint>(this.newestFirst("tinker_checkpoints").where("path", "=", path)))[0];
  }

  checkpoints(range: OffsetRange): Promise<OffsetPage<TinkerCheckpoint>> {
    return this.page("tinker_checkpoints", range);
  }

  checkpointsOf(runId: string): Promise<TinkerCheckpoint[]> {
    return bodies(this.newestFirst("tinker_checkpoints").where("run_id", "=", runId));
  }

  expiredBy(time: string): Promise<TinkerCheckpoint[]> {
    return bodies(this.newestFirst("tinker_checkpoints").where("expires_at", "<=", time));
  }

  async deleteCheckpoint(path: string): Promise<void> {
    await this.db.deleteFrom("tinker_checkpoints").where("path", "=", path).execute();
  }

  private newestFirst(table: TinkerTable) {
    return this.db.selectFrom(table).select("body").orderBy("created_at", "desc").orderBy("position", "desc");
  }

  private async page<T>(table: TinkerTable, { limit, offset }: OffsetRange): Promise<OffsetPage<T>> {
    const count = this.db.selectFrom(table).select((eb) => eb.fn.countAll().as("total"));
    const { total } = await count.executeTakeFirstOrThrow();
    return { items: await bodies<T>(this.newestFirst(table).limit(limit).offset(offset)), total: Number(total) };
  }
}

async function bodies<T>(query: { execute(): Promise<{ body: string }[]> }): Promise<T[]> {
  return (await query.execute()).map(({ body }) => JSON.parse(body));
}
