import { hash } from "node:crypto";
import { inject, injectable } from "inversify";
import { LRUCache } from "lru-cache";
import { hasCode, TunesmithError } from "../../../domain/errors.ts";
import type { ShownRow } from "../../../domain/evaluation/comparison/compare.ts";
import { changedRows, compare, type Side, sharedScorers } from "../../../domain/evaluation/comparison/compare.ts";
import type { Comparison, Flip, FlipQuery, RunPair } from "../../../domain/evaluation/comparison/comparison.ts";
import { comparisonMarkdown } from "../../../domain/evaluation/comparison/markdown.ts";
import { type ScoredRows, scoreRows } from "../../../domain/evaluation/comparison/rows.ts";
import type { EvalReport } from "../../../domain/evaluation/exports/eval-report.ts";
import { evalSampleSchema } from "../../../domain/evaluation/sample.ts";
import { TimeSlice } from "../../../domain/event-loop.ts";
import type { Page, PageRequest } from "../../../domain/page.ts";
import { cursorFrom } from "../../../domain/page.ts";
import { evalResultSchema } from "../../../domain/runs/results.ts";
import type { RunStore } from "../../../ports/run-store.ts";
import { Models } from "../../models/models.ts";
import { TOKENS } from "../../tokens.ts";
import { EvalReports } from "../results/eval-reports.ts";

const MARKDOWN_FLIPS = 25;
const RUNS_REMEMBERED = 4;
const PAIRS_REMEMBERED = 500;

type Sides = readonly [baseline: Side, candidate: Side];
type PairedScores = Pick<Comparison, "scores" | "warnings">;

@injectable()
export class Comparisons {
  private readonly rows = new LRUCache<string, Promise<ScoredRows>>({ max: RUNS_REMEMBERED });
  private readonly pairs = new LRUCache<string, Promise<PairedScores>>({ max: PAIRS_REMEMBERED });

  constructor(
    @inject(EvalReports) private readonly reports: EvalReports,
    @inject(Models) private readonly models: Models,
    @inject(TOKENS.runStore) private readonly store: RunStore,
  ) {}

  async compare(pair: RunPair): Promise<Comparison> {
    return compare(...(await this.sides(pair)));
  }

  /** Remembered, or every look at a leaderboard would read all of its runs again. */
  async scores(pair: RunPair): Promise<PairedScores> {
    const reports = await Promise.all([pair.baseline, pair.candidate].map((id) => this.reports.get(id)));
    return onceFor(reports, this.pairs, async () => {
      const { scores, warnings } = await this.compare(pair);
      return { scores, warnings };
    });
  }

  async flips(query: FlipQuery, page: PageRequest): Promise<Page<Flip>> {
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

  private async flipsOf(sides: Sides, query: FlipQuery, { limit, cursor }: PageRequest): Promise<Page<Flip>> {
    const start = Number(cursor ?? 0);
    const { total, rows } = await changedRows(...sides, query, { start, end: start + limit });
    const data: Flip[] = [];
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

  private async withSample(id: string, { value, sample: index }: ShownRow): Promise<Flip["baseline"]> {
    const { data } = await this.store.samples(id, { limit: 1, cursor: cursorFrom(index) });
    return { score: value, sample: evalSampleSchema.parse(data[0]) };
  }

  private sides({ baseline, candidate }: RunPair): Promise<Sides> {
    return Promise.all([this.side(baseline), this.side(candidate)]);
  }

  private async side(id: string): Promise<Side> {
    const report = await this.reports.get(id);
    const { run, spec } = report;
    const result = evalResultSchema.safeParse(run.result).data;
    const expectedRows =
      result && Math.ceil((result.counts.scored + result.counts.unscored + result.counts.failed) / spec.repeats);
    return {
      id,
      status: run.status,
      spec,
      models: await this.store.models(id),
      training: await this.trainingOf(spec.model),
      // Remembered, or every page of flips would read both runs again.
      rows: await onceFor([report], this.rows, () => scoreRows(report.samples(), spec, digest, expectedRows)),
      cached: result?.usage.cached,
    };
  }

  /** A name may have left the config since the run, which is no reason to refuse its samples. */
  private async trainingOf(model: string): Promise<object | undefined> {
    try {
      return (await this.models.lineage(model))?.run.spec;
    } catch (error) {
      if (hasCode(error, "unknown_model")) return undefined;
      throw error;
    }
  }
}

/** Shares work on runs that have succeeded, also between requests that overlap. A resumed run finishes anew. */
function onceFor<T>(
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

/** 52 bits. Among 100,000 rows, two different texts get the same number about once in a million runs. */
function digest(text: string): number {
  return Number.parseInt(hash("sha256", text).slice(0, 13), 16);
}
