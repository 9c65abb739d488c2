import type { Leaderboard, LeaderboardSummary } from "../../../domain/evaluation/leaderboards/leaderboard.ts";
import type { Transport } from "../transport.ts";

export function leaderboardCalls(transport: Transport) {
  return {
    startLeaderboard(spec: object): Promise<Leaderboard> {
      return transport.post("/v1/leaderboards", spec);
    },

    leaderboards(): AsyncIterable<LeaderboardSummary> {
      return transport.list("/v1/leaderboards");
    },

    leaderboard(id: string): Promise<Leaderboard> {
      return transport.json(leaderboardPath(id));
    },

    cancelLeaderboard(id: string): Promise<Leaderboard> {
      return transport.json(`${leaderboardPath(id)}/cancel`, { method: "POST" });
    },

    resumeLeaderboard(id: string): Promise<Leaderboard> {
      return transport.json(`${leaderboardPath(id)}/resume`, { method: "POST" });
    },

    deleteLeaderboard(id: string): Promise<void> {
      return transport.delete(leaderboardPath(id));
    },

    exportLeaderboard(id: string, format: string, signal?: AbortSignal): AsyncIterable<Uint8Array> {
      return transport.bytes(`${leaderboardPath(id)}/export`, { query: { format }, signal });
    },
  };
}

function leaderboardPath(id: string): string {
  return `/v1/leaderboards/${encodeURIComponent(id)}`;
}
