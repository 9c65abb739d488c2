import { getOrCreate, range } from "../collections.ts";
import { TimeSlice } from "../event-loop.ts";
import { toDollars, toNanodollars } from "../models/calls/usage.ts";
import type { EvalResult, GroupSummary, OutcomeCounts } from "../runs/results.ts";
import { type ScorerSpec, scaleOf, scorerName } from "../scoring/scorers/scorers.ts";
import type { CountTable } from "../statistics/corpus.ts";
import type { EvalSpec } from "./eval-spec.ts";
import { isUntargeted, outcomesOf } from "./outcomes.ts";
import { averagedRepeats, type RepeatScore, reduce } from "./reducers.ts";
import type { EvalSample } from "./sample.ts";
import { countTableFor, summariseRows } from "./score-summaries.ts";

type SampleUsage = Pick<EvalSample, "usage" | "cost" | "latency_ms" | "cached" | "scores">;
type AggregatedSample = SampleUsage &
  Pick<EvalSample, "row_id" | "status" | "truncated" | "groups" | "target" | "target_calls">;

interface ScorerTotals {
  readonly spec: ScorerSpec;
  readonly name: string;
  readonly pass: number | null;
  readonly counts: Omit<OutcomeCounts, "unparsed_share">;
  read: number;
  /** The scores of the current row's repeats. */
  readonly attempts: RepeatScore[];
  /** Each finished row's score, or NaN if it has none, and its counts if the score is over the corpus. */
  readonly rows: { readonly value: number[]; readonly counts: CountTable | undefined };
}

/** Aggregates samples into an eval result, keeping a few numbers per row and scorer. A row's repeats must be adjacent. */
export class EvalAggregator {
  private readonly counts = { scored: 0, unscored: 0, failed: 0, truncated: 0 };
  private readonly spent = { input_tokens: 0, output_tokens: 0, cached: 0, nanodollars: 0, unpriced: 0 };
  private readonly latency = { replies: 0, ms: 0 };
  private readonly scorers: readonly ScorerTotals[];
  /** For each `group_by` column and value, the indices of the matching rows in each scorer's `rows`. */
  private readonly groups: ReadonlyMap<string, Map<string, number[]>>;
  private readonly slice = new TimeSlice();
  private currentRow: AggregatedSample | undefined;
  private finished = 0;

  constructor(private readonly spec: Pick<EvalSpec, "scorers" | "reducer" | "group_by">) {
    this.groups = new Map(spec.group_by.map((column) => [column, new Map()]));
    this.scorers = spec.scorers.map((scorer) => ({
      spec: scorer,
      name: scorerName(scorer),
      pass: scaleOf(scorer).pass,
      counts: { right: 0, wrong: 0, unscored: 0, unparsed: 0 },
      read: 0,
      attempts: [],
      rows: { value: [], counts: countTableFor(scorer) },
    }));
  }

  add(sample: AggregatedSample): void {
    if (sample.row_id !== this.currentRow?.row_id) this.finishRow();
    this.currentRow = sample;
    this.addUsage(sample);
    this.counts[sample.status]++;
    if (sample.truncated) this.counts.truncated++;
    for (const scorer of this.scorers) {
      const score = sample.scores[scorer.name];
      if (!score) continue;
      scorer.read++;
      for (const outcome of outcomesOf(score, scorer.pass)) scorer.counts[outcome]++;
      if (score.value !== null)
        scorer.attempts.push({ value: score.value, extracted: score.extracted, counts: score.counts });
      else if (isUntargeted(sample, scorer.spec)) scorer.counts.untargeted = (scorer.counts.untargeted ?? 0) + 1;
    }
  }

  async result(): Promise<EvalResult> {
    this.finishRow();
    const { nanodollars, unpriced, ...totals } = this.spent;
    const { replies, ms } = this.latency;
    const groups: [string, GroupSummary[]][] = [];
    for (const [column, values] of this.groups) groups.push([column, await this.breakdown(values)]);
    return {
      scores: await this.summaries(range(this.finished)),
      counts: { ...this.counts },
      outcomes: this.byScorer(({ counts, read }) => ({ ...counts, unparsed_share: read && counts.unparsed / read })),
      ...(groups.length > 0 && { groups: Object.fromEntries(groups) }),
      usage: {
        ...totals,
        cost: unpriced > 0 ? null : toDollars(nanodollars),
        mean_latency_ms: replies > 0 ? Math.round(ms / replies) : null,
      },
    };
  }

  /** Reduces the current row's repeats to one score, because intervals need independent values. */
  private finishRow(): void {
    if (!this.currentRow) return;
    for (const { rows, attempts, pass } of this.scorers) {
      const repeats = attempts.splice(0);
      rows.value.push(reduce(this.spec.reducer, repeats, pass ?? undefined) ?? Number.NaN);
      rows.counts?.addRow(averagedRepeats(this.spec.reducer, repeats));
    }
    for (const [column, values] of this.groups) {
      const value = this.currentRow.groups?.[column] ?? "";
      getOrCreate(values, value, () => []).push(this.finished);
    }
    this.finished++;
    this.currentRow = undefined;
  }

  private async breakdown(values: ReadonlyMap<string, readonly number[]>): Promise<GroupSummary[]> {
    const groups: GroupSummary[] = [];
    for (const [value, members] of values) groups.push({ value, scores: await this.summaries(members) });
    return groups.sort((a, b) => a.value.localeCompare(b.value, "en", { numeric: true }));
  }

  private async summaries(members: readonly number[]): Promise<EvalResult["scores"]> {
    const scores: EvalResult["scores"] = {};
    for (const { name, rows } of this.scorers) {
      if (this.slice.isOver) await this.slice.next();
      scores[name] = await summariseRows(rows, members);
    }
    return scores;
  }

  private byScorer<T>(figure: (scorer: ScorerTotals) => T): Record<string, T> {
    return Object.fromEntries(this.scorers.map((scorer) => [scorer.name, figure(scorer)]));
  }

  private addUsage({ usage, cost, latency_ms, cached, scores }: SampleUsage): void {
    for (const score of Object.values(scores)) if (score.cost !== undefined) this.addCost(score.cost);
    if (latency_ms === null) return;
    this.latency.replies++;
    this.latency.ms += latency_ms;
    this.spent.input_tokens += usage?.input_tokens ?? 0;
    this.spent.output_tokens += usage?.output_tokens ?? 0;
    if (cached) this.spent.cached++;
    this.addCost(cost);
  }

  private addCost(cost: number | null): void {
    if (cost === null) this.spent.unpriced++;
    else this.spent.nanodollars += toNanodollars(cost);
  }
}
