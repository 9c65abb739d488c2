import type { AnalysisReport } from "../domain/analysis/report.ts";
import type { Comparison, ScoreFlip } from "../domain/evaluation/comparison/comparison.ts";
import type { EvalReport } from "../domain/evaluation/exports/eval-report.ts";
import type { Leaderboard } from "../domain/evaluation/leaderboards/leaderboard.ts";

/** A run, with some of the rows whose score differs from the baseline's. */
export interface Candidate extends EvalReport {
  readonly flips: readonly ScoreFlip[];
}

/** Each is a whole page that needs no script or network, and whose size does not follow the number of samples. */
export interface HtmlReports {
  evalRun(report: EvalReport): Promise<string>;
  comparison(comparison: Comparison, baseline: EvalReport, candidate: Candidate): Promise<string>;
  /** `runs` has every cell's run, by id. */
  leaderboard(board: Leaderboard, runs: ReadonlyMap<string, Candidate>): Promise<string>;
  analysis(report: AnalysisReport): Promise<string>;
}
