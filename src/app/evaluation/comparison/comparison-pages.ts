import { inject, injectable } from "inversify";
import { changeSchema, type RunPair, type ScoreFlip } from "../../../domain/evaluation/comparison/comparison.ts";
import type { Leaderboard } from "../../../domain/evaluation/leaderboards/leaderboard.ts";
import type { CandidateReport, HtmlReports } from "../../../ports/html-reports.ts";
import { TOKENS } from "../../tokens.ts";
import { EvalReports } from "../results/eval-reports.ts";
import { Comparisons } from "./comparisons.ts";

/** The most changed rows to show for a pair of runs, in each direction: improved and regressed. */
const FLIPS_PER_PAIR = 25;
const FLIPS_PER_BOARD = 100;

/** Builds the HTML reports of a comparison and of a leaderboard. */
@injectable()
export class ComparisonPages {
  constructor(
    @inject(Comparisons) private readonly comparisons: Comparisons,
    @inject(EvalReports) private readonly reports: EvalReports,
    @inject(TOKENS.htmlReports) private readonly html: HtmlReports,
  ) {}

  async pair(pair: RunPair): Promise<string> {
    const comparison = await this.comparisons.compare(pair);
    const candidate = { ...(await this.reports.get(pair.candidate)), flips: await this.flips(pair, FLIPS_PER_PAIR) };
    return this.html.comparison(comparison, await this.reports.get(pair.baseline), candidate);
  }

  async leaderboard(board: Leaderboard): Promise<string> {
    const limit = Math.min(FLIPS_PER_PAIR, Math.ceil(FLIPS_PER_BOARD / board.cells.length));
    const runs = new Map<string, CandidateReport>();
    for (const { run, eval: name, against_baseline } of board.cells) {
      const baseline = against_baseline && board.cells.find((cell) => cell.eval === name)?.run;
      const flips = baseline ? await this.flips({ baseline, candidate: run }, limit) : [];
      runs.set(run, { ...(await this.reports.get(run)), flips });
    }
    return this.html.leaderboard(board, runs);
  }

  private async flips(pair: RunPair, limit: number): Promise<ScoreFlip[]> {
    const flips: ScoreFlip[] = [];
    for (const change of changeSchema.options) {
      flips.push(...(await this.comparisons.flips({ ...pair, change }, { limit })).data);
    }
    return flips;
  }
}
