import { hash } from "node:crypto";
import { inject, injectable } from "inversify";
import { LRUCache } from "lru-cache";
import { orUndefined, TunesmithError } from "../../../domain/errors.ts";
import { changedRows, type RowScore } from "../../../domain/evaluation/comparison/changed-rows.ts";
import { type ComparedRun, compare, sharedScorers } from "../../../domain/evaluation/comparison/compare.ts";
import type {
  Comparison,
  RunPair,
  ScoreFlip,
  ScoreFlipQuery,
} from "../../../domain/evaluation/comparison/comparison.ts";
import { comparisonMarkdown } from "../../../domain/evaluation/comparison/markdown.ts";
import { type ScoredRows, scoreRows } from "../../../domain/evaluation/comparison/rows.ts";
import type { EvalReport } from "../../../domain/evaluation/exports/eval-report.ts";
import { evalSampleSchema } from "../../../domain/evaluation/sample.ts";
import { TimeSlice } from "../../../domain/event-loop.ts";
import { cursorFrom, type Page, type PageRequest } from "../../../domain/page.ts";
import type { RunStore } from "../../../ports/run-store.ts";
import { Models } from "../../models/models.ts";
import { TOKENS } from "../../tokens.ts";
import { EvalReports } from "../results/eval-reports.ts";

const MARKDOWN_FLIPS = 25;
const RUNS_CACHED = 4;
const PAIRS_CACHED = 500;

type ComparedRuns = readonly [baseline: ComparedRun, candidate: ComparedRun];
type PairedScores = Pick<Comparison, "scores" | "warnings">;

@injectable()
export class Comparisons {
  private readonly rows = new LRUCache<string, Promise<ScoredRows>>({ max: RUNS_CACHED });
  private readonly pairs = new LRUCache<string, Promise<PairedScores>>({ max: PAIRS_CACHED });

  constructor(
    @inject(EvalReports) private readonly reports: EvalReports,
    @inject(Models) private readonly models: Models,
    @inject(TOKENS.runStore) private readonly store: RunStore,
  ) {}

  async compare(pair: RunPair): Promise<Comparison> {
    return compare(...(await this.sides(pair)));
  }

  /** The compared scores of two runs. They are cached, or each view of a leaderboard would read all its runs again. */
  async scores(pair: RunPair): Promise<PairedScores> {
    const reports = await Promise.all([pair.baseline, pair.candidate].map((id) => this.reports.get(id)));
    return cachedIfSucceeded(reports, this.pairs, async () => {
      const { scores, warnings } = await this.compare(pair);
      return { scores, warnings };
    });
  }

  async flips(query: ScoreFlipQuery, page: PageRequest): Promise<Page<ScoreFlip>> {
    if (page.cursor !== undefined && !/^\d{1,9}$/.test(page.cursor)) {
      throw new TunesmithError("invalid_request", "That is not a cursor. Pass the next_cursor of the page before.");
    }
    const sides = await this.sides(query);
    const shared = sharedScorers(...sides);
    if (query.scorer !== undefined && !shared.includes(query.scorer)) {
      const advice = `They share: ${shared.join(", ") || "none"}.`;
      throw new TunesmithError("invalid_request", `"${query.scorer}" is not a scorer of both runs. ${advice}`);
    }
    return this.flipsOf(sides, query, page);
  }

  async markdown(pair: RunPair): Promise<string> {
    const sides = await this.sides(pair);
    const flips = await this.flipsOf(sides, pair, { limit: MARKDOWN_FLIPS });
    return comparisonMarkdown(await compare(...sides), flips.data);
  }

  private async flipsOf(
    sides: ComparedRuns,
    query: ScoreFlipQuery,
    { limit, cursor }: PageRequest,
  ): Promise<Page<ScoreFlip>> {
    const start = Number(cursor ?? 0);
    const { total, rows } = await changedRows(...sides, query, { start, end: start + limit });
    const data: ScoreFlip[] = [];
    const slice = new TimeSlice();
    for (const { scorer, delta, baseline, candidate } of rows) {
      if (slice.isOver) await slice.next();
      data.push({
        scorer,
        change: delta > 0 ? "improved" : "regressed",
        baseline: await this.withSample(query.baseline, baseline),
        candidate: await this.withSample(query.candidate, candidate),
      });
    }
    return { data, next_cursor: start + limit < total ? String(start + limit) : null };
  }

  private async withSample(id: string, { value, sample: index }: RowScore): Promise<ScoreFlip["baseline"]> {
    const { data } = await this.store.samples(id, { limit: 1, cursor: cursorFrom(index) });
    return { score: value, sample: evalSampleSchema.parse(data[0]) };
  }

  private sides({ baseline, candidate }: RunPair): Promise<ComparedRuns> {
    return Promise.all([this.side(baseline), this.side(candidate)]);
  }

  private async side(id: string): Promise<ComparedRun> {
    const report = await this.reports.get(id);
    const { run, spec } = report;
    const result = run.result ?? undefined;
    const expectedRows =
      result && Math.ceil((result.counts.scored + result.counts.unscored + result.counts.failed) / spec.repeats);
    return {
      id,
      status: run.status,
      spec,
      models: await this.store.models(id),
      // A model that has left the config has no training spec to compare, which is not an error.
      training: (await orUndefined(this.models.lineage(spec.model), "unknown_model"))?.run.spec,
      // The rows are cached, or each page of changed rows would read both runs again.
      rows: await cachedIfSucceeded([report], this.rows, () => scoreRows(report.samples(), spec, digest, expectedRows)),
      cached: result?.usage.cached,
    };
  }
}

/** Caches work on succeeded runs. The key includes the finish time, because a resumed run gets new results. */
function cachedIfSucceeded<T>(
  reports: readonly EvalReport[],
  cache: LRUCache<string, Promise<T>>,
  work: () => Promise<T>,
): Promise<T> {
  if (reports.some(({ run }) => run.status !== "succeeded")) return work();
  const key = reports.map(({ run }) => `${run.id} ${run.finished_at}`).join();
  const result = cache.get(key) ?? work();
  cache.set(key, result);
  result.catch(() => cache.delete(key));
  return result;
}

/** A 52-bit hash of a text. With 100,000 rows, a collision occurs in about one run in a million. */
function digest(text: string): number {
  return Number.parseInt(hash("sha256", text).slice(0, 13), 16);
}
