import { inject, injectable } from "inversify";
import { requireColumns } from "../../../domain/data/datasets/columns.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { EvalAggregator } from "../../../domain/evaluation/aggregator.ts";
import { type Confusion, confusionOf, confusionScorer } from "../../../domain/evaluation/confusion.ts";
import { groupLimit, groupsOf } from "../../../domain/evaluation/eval-case.ts";
import { regradingSchema } from "../../../domain/evaluation/eval-spec.ts";
import { hasOutcome, type SampleOutcome } from "../../../domain/evaluation/outcomes.ts";
import type { EvalSample } from "../../../domain/evaluation/sample.ts";
import { type Page, type PageRequest, pageByIndex, paged } from "../../../domain/page.ts";
import type { GroupSummary } from "../../../domain/runs/results.ts";
import type { Run } from "../../../domain/runs/run.ts";
import { selectRows } from "../../../domain/runs/spec.ts";
import type { AgreementRequest, ScorerAgreement } from "../../../domain/scoring/judging/agreement.ts";
import { agreementWithRatings } from "../../../domain/scoring/judging/ratings.ts";
import { type ScorerSpec, scaleOf, scorerName } from "../../../domain/scoring/scorers/scorers.ts";
import { validate } from "../../../domain/validation.ts";
import { Datasets } from "../../data/datasets/datasets.ts";
import { Runs } from "../../runs/runs.ts";
import { EvalReports } from "./eval-reports.ts";

/** Filters, groups and regrades an eval's saved samples, without calling its model again. */
@injectable()
export class EvalResults {
  constructor(
    @inject(Runs) private readonly runs: Runs,
    @inject(EvalReports) private readonly reports: EvalReports,
    @inject(Datasets) private readonly datasets: Datasets,
  ) {}

  /** Scores an eval's saved replies again in a new run. The original run is unchanged. */
  async regrade(id: string, changes: unknown, idempotencyKey?: string): Promise<Run> {
    const { model } = (await this.reports.get(id)).spec;
    const regrading = validate(regradingSchema, changes ?? {}, "invalid_spec");
    return this.runs.submit({ kind: "eval", model, replies_from: id, ...regrading }, idempotencyKey);
  }

  /** Lists the samples that have an outcome under the named scorer, or under any scorer if none is named. */
  async samples(
    id: string,
    outcome: SampleOutcome,
    scorer: string | undefined,
    page: PageRequest,
  ): Promise<Page<EvalSample>> {
    const { spec, samples } = await this.reports.get(id);
    const chosen = chosenScorers(id, spec.scorers, scorer);
    const passes = new Map(chosen.map((each) => [scorerName(each), scaleOf(each).pass]));
    return pageByIndex(samples(page.cursor), page.limit, (sample) => hasOutcome(sample, outcome, passes));
  }

  /** Groups an eval's scores by the values of one dataset column. */
  async breakdown(id: string, column: string): Promise<GroupSummary[]> {
    const { spec, samples } = await this.reports.get(id);
    const dataset = await this.datasets.get(spec.dataset);
    requireColumns("by", [column], dataset.columns);
    const checkGroups = groupLimit("by");
    const valueByRow = new Map<number, string>();
    for await (const row of this.datasets.scan(dataset, selectRows(dataset.rows, spec))) {
      const groups = groupsOf(row, [column]);
      checkGroups(groups);
      valueByRow.set(row.id, groups[column] ?? "");
    }
    const aggregator = new EvalAggregator({ ...spec, group_by: [column] });
    for await (const sample of samples()) {
      aggregator.add({ ...sample, groups: { [column]: valueByRow.get(sample.row_id) ?? "" } });
    }
    return (await aggregator.result()).groups?.[column] ?? [];
  }

  /** An eval's precision and recall by class or by field, under the named scorer or else the one that fits best. */
  async confusion(id: string, scorer?: string): Promise<Confusion> {
    const { spec, samples } = await this.reports.get(id);
    return confusionOf(samples, confusionScorer(chosenScorers(id, spec.scorers, scorer)));
  }

  async agreement(id: string, request: AgreementRequest): Promise<ScorerAgreement> {
    const { spec, samples } = await this.reports.get(id);
    const dataset = await this.datasets.get(request.dataset ?? spec.dataset);
    const rows = paged((page) => this.datasets.rows(dataset, page));
    return agreementWithRatings({ id, scorers: spec.scorers, samples: samples() }, { dataset, rows }, request);
  }
}

/** The scorer of that name, or all of them if there is no name. */
function chosenScorers(id: string, scorers: readonly ScorerSpec[], name: string | undefined): ScorerSpec[] {
  const chosen = scorers.filter((each) => name === undefined || scorerName(each) === name);
  if (chosen.length > 0) return chosen;
  const names = scorers.map(scorerName).join(", ");
  throw new TunesmithError("invalid_request", `Run ${id} has no scorer "${name}". It has: ${names}.`);
}
