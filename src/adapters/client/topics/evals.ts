import type { EvalListing } from "../../../domain/evaluation/catalogue/definition.ts";
import type {
  Comparison,
  RunPair,
  ScoreFlip,
  ScoreFlipQuery,
} from "../../../domain/evaluation/comparison/comparison.ts";
import type { Confusion } from "../../../domain/evaluation/confusion.ts";
import type { Regrading } from "../../../domain/evaluation/eval-spec.ts";
import type { EvalExportFormat } from "../../../domain/evaluation/exports/eval-report.ts";
import type { Leaderboard, LeaderboardSummary } from "../../../domain/evaluation/leaderboards/leaderboard.ts";
import type { WrittenLeaderboardSpec } from "../../../domain/evaluation/leaderboards/leaderboard-spec.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import type { GroupSummary } from "../../../domain/runs/results.ts";
import type { AgreementRequest, ScorerAgreement } from "../../../domain/scoring/judging/agreement.ts";
import type { ApiTransport, Paginator, Written } from "../transport.ts";
import { runPath, type StartedRun } from "./runs.ts";

export function evalMethods(transport: ApiTransport) {
  return {
    evals(): Paginator<EvalListing> {
      return transport.list("/v1/evals");
    },

    agreement(id: string, request: AgreementRequest): Promise<ScorerAgreement> {
      return transport.json(`${runPath(id)}/agreement`, { query: request });
    },

    /** Starts a run that scores an eval's saved replies again. */
    regrade(id: string, changes: Written<Regrading> = {}): Promise<StartedRun<"eval">> {
      return transport.post(`${runPath(id)}/regrade`, changes);
    },

    breakdown(id: string, by: string): Promise<GroupSummary[]> {
      return transport.items(`${runPath(id)}/breakdown`, { by });
    },

    confusion(id: string, query: { scorer?: string } = {}): Promise<Confusion> {
      return transport.json(`${runPath(id)}/confusion`, { query });
    },

    exportEval(id: string, format: EvalExportFormat, signal?: AbortSignal): AsyncIterable<Uint8Array> {
      return transport.bytes(`${runPath(id)}/export`, { query: { format }, signal });
    },

    compare(pair: RunPair, signal?: AbortSignal): Promise<Comparison> {
      return transport.json("/v1/comparisons", { query: pair, signal });
    },

    flips(query: ScoreFlipQuery, page: PageRequest, signal?: AbortSignal): Promise<Page<ScoreFlip>> {
      return transport.json("/v1/comparisons/flips", { query: { ...query, ...page }, signal });
    },

    comparisonHtml(pair: RunPair, signal?: AbortSignal): AsyncIterable<Uint8Array> {
      return transport.bytes("/v1/comparisons/html", { query: pair, signal });
    },

    comparisonMarkdown(pair: RunPair, signal?: AbortSignal): AsyncIterable<Uint8Array> {
      return transport.bytes("/v1/comparisons/markdown", { query: pair, signal });
    },

    startLeaderboard(spec: Written<WrittenLeaderboardSpec>): Promise<Leaderboard> {
      return transport.post("/v1/leaderboards", spec);
    },

    leaderboards(): Paginator<LeaderboardSummary> {
      return transport.list("/v1/leaderboards");
    },

    leaderboard(id: string): Promise<Leaderboard> {
      return transport.json(leaderboardPath(id));
    },

    cancelLeaderboard(id: string): Promise<Leaderboard> {
      return transport.post(`${leaderboardPath(id)}/cancel`);
    },

    resumeLeaderboard(id: string): Promise<Leaderboard> {
      return transport.post(`${leaderboardPath(id)}/resume`);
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
