import type { LeaderboardLayout } from "../domain/evaluation/leaderboards/leaderboard.ts";
import type { Needs } from "../domain/operations/storage/needs.ts";
import type { Page, PageRequest } from "../domain/page.ts";

/** A layout never changes: a board's status and scores are those of its runs. */
export interface LeaderboardStore {
  /** Ids count up: `b001`, `b002`... Rejects with `conflict` if something that it needs has been deleted. */
  create(board: Omit<LeaderboardLayout, "id" | "created_at">, needs?: Needs): Promise<LeaderboardLayout>;
  find(id: string): Promise<LeaderboardLayout | undefined>;
  /** Newest first. */
  list(page: PageRequest): Promise<Page<LeaderboardLayout>>;
  /** Its id is never given again. */
  remove(id: string): Promise<void>;
}
