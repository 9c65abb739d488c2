import type { LeaderboardLayout } from "../../../domain/evaluation/leaderboards/leaderboard.ts";
import type { StoredDependencies } from "../../../domain/operations/storage/dependencies.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import type { LeaderboardStore } from "../../../ports/leaderboard-store.ts";
import { lockDependencies } from "../deletion/locks.ts";
import { nextNumber, pageOf, serialId } from "../queries.ts";
import type { Database } from "../tables.ts";

export class SqlLeaderboardStore implements LeaderboardStore {
  constructor(private readonly db: Database) {}

  create(
    board: Omit<LeaderboardLayout, "id" | "created_at">,
    dependencies?: StoredDependencies,
  ): Promise<LeaderboardLayout> {
    return this.db.transaction().execute(async (tx) => {
      await lockDependencies(tx, dependencies);
      const position = await nextNumber(tx, "leaderboards");
      const layout = { id: serialId("b", position), ...board, created_at: new Date().toISOString() };
      await tx
        .insertInto("leaderboards")
        .values({ id: layout.id, position, body: JSON.stringify(layout) })
        .execute();
      return layout;
    });
  }

  async find(id: string): Promise<LeaderboardLayout | undefined> {
    const row = await this.db.selectFrom("leaderboards").select("body").where("id", "=", id).executeTakeFirst();
    return row && JSON.parse(row.body);
  }

  list(page: PageRequest): Promise<Page<LeaderboardLayout>> {
    return pageOf(this.db.selectFrom("leaderboards").selectAll(), "desc", page, (row) => JSON.parse(row.body));
  }

  async remove(id: string): Promise<void> {
    await this.db.deleteFrom("leaderboards").where("id", "=", id).execute();
  }
}
