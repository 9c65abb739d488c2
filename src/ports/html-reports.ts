import type { AnalysisReport } from "../domain/analysis/report.ts";
import type { Comparison, ScoreFlip } from "../domain/evaluation/comparison/comparison.ts";
import type { EvalReport } from "../domain/evaluation/exports/eval-report.ts";
import type { Leaderboard } from "../domain/evaluation/leaderboards/leaderboard.ts";

/** An eval run in a comparison, with some of the rows whose score differs from the baseline's. */
export interface CandidateReport extends EvalReport {
  readonly flips: readonly ScoreFlip[];
}

/**
 * Renders reports as whole HTML pages. A page needs no script or network, and does not grow with the number of samples.
 */
export interface HtmlReports {
  evalRun(report: EvalReport): Promise<string>;
  comparison(comparison: Comparison, baseline: EvalReport, candidate: CandidateReport): Promise<string>;
  /** Renders a leaderboard. `runs` holds the eval run of each of its cells, by id. */
  leaderboard(board: Leaderboard, runs: ReadonlyMap<string, CandidateReport>): Promise<string>;
  analysis(report: AnalysisReport): Promise<string>;
}
