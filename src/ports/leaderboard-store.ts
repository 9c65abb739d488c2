import type { LeaderboardLayout } from "../domain/evaluation/leaderboards/leaderboard.ts";
import type { StoredDependencies } from "../domain/operations/storage/dependencies.ts";
import type { Page, PageRequest } from "../domain/page.ts";

/** Stores leaderboard layouts. A layout never changes, because a board's status and scores come from its runs. */
export interface LeaderboardStore {
  /** Assigns the next id: `b001`, `b002` and so on. Rejects with `conflict` if a dependency has been deleted. */
  create(
    board: Omit<LeaderboardLayout, "id" | "created_at">,
    dependencies?: StoredDependencies,
  ): Promise<LeaderboardLayout>;
  find(id: string): Promise<LeaderboardLayout | undefined>;
  /** Lists the leaderboards, newest first. */
  list(page: PageRequest): Promise<Page<LeaderboardLayout>>;
  /** Deletes a leaderboard. Its id is never reused. */
  remove(id: string): Promise<void>;
}
