import type { LeaderboardLayout } from "../../../domain/evaluation/leaderboards/leaderboard.ts";
import type { Needs } from "../../../domain/operations/storage/needs.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import type { LeaderboardStore } from "../../../ports/leaderboard-store.ts";
import { holdNeeds } from "../deletion/needs.ts";
import { nextNumber, pageOf, serialId } from "../queries.ts";
import type { Database } from "../tables.ts";

export class SqlLeaderboardStore implements LeaderboardStore {
  constructor(private readonly db: Database) {}

  create(board: Omit<LeaderboardLayout, "id" | "created_at">, needs?: Needs): Promise<LeaderboardLayout> {
    return this.db.transaction().execute(async (tx) => {
      await holdNeeds(tx, needs);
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
