import { setImmediate as yieldToRequests } from "node:timers/promises";
import { inject, injectable } from "inversify";
import { requireColumns } from "../../../domain/data/datasets/columns.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { groupLimit, groupsOf } from "../../../domain/evaluation/eval-case.ts";
import { type EvalSpec, evalSpecSchema, regradingSchema } from "../../../domain/evaluation/eval-spec.ts";
import { hasOutcome, type Outcome } from "../../../domain/evaluation/outcomes.ts";
import type { EvalSample } from "../../../domain/evaluation/sample.ts";
import { Tally } from "../../../domain/evaluation/tally.ts";
import { type Page, type PageRequest, paged } from "../../../domain/page.ts";
import type { GroupSummary } from "../../../domain/runs/results.ts";
import type { Run } from "../../../domain/runs/run.ts";
import { selectRows } from "../../../domain/runs/spec.ts";
import type { AgreementRequest, ScorerAgreement } from "../../../domain/scoring/judging/agreement.ts";
import { agreementWithRatings } from "../../../domain/scoring/judging/ratings.ts";
import { scaleOf, scorerName } from "../../../domain/scoring/scorers/scorers.ts";
import { validate } from "../../../domain/validation.ts";
import { Datasets } from "../../data/datasets/datasets.ts";
import { Runs } from "../../runs/runs.ts";

/** What can be done with an eval's saved samples, without asking its model again. */
@injectable()
export class EvalResults {
  constructor(
    @inject(Runs) private readonly runs: Runs,
    @inject(Datasets) private readonly datasets: Datasets,
  ) {}

  /** Starts a new run, and leaves this one as it is. */
  async regrade(id: string, changes: unknown, idempotencyKey?: string): Promise<Run> {
    const { model } = await this.specOf(id);
    const regrading = validate(regradingSchema, changes ?? {}, "invalid_spec");
    return this.runs.submit({ kind: "eval", model, replies_from: id, ...regrading }, idempotencyKey);
  }

  /** Those with this outcome under the named scorer, or else under any. */
  async samples(
    id: string,
    outcome: Outcome,
    scorer: string | undefined,
    page: PageRequest,
  ): Promise<Page<EvalSample>> {
    const { scorers } = await this.specOf(id);
    const chosen = scorers.filter((each) => scorer === undefined || scorerName(each) === scorer);
    if (chosen.length === 0) {
      const names = scorers.map(scorerName).join(", ");
      throw new TunesmithError("invalid_request", `Run ${id} has no scorer "${scorer}". It has: ${names}.`);
    }
    const passes = new Map(chosen.map((each) => [scorerName(each), scaleOf(each).pass]));
    const data: EvalSample[] = [];
    for await (const sample of this.stored(id, page.cursor)) {
      if (!hasOutcome(sample, outcome, passes)) continue;
      if (data.length === page.limit) return { data, next_cursor: String(data.at(-1)?.index) };
      data.push(sample);
    }
    return { data, next_cursor: null };
  }

  /** The scores for each value of any of the dataset's columns. */
  async breakdown(id: string, column: string): Promise<GroupSummary[]> {
    const spec = await this.specOf(id);
    const dataset = await this.datasets.get(spec.dataset);
    requireColumns("by", [column], dataset.columns);
    const checkGroups = groupLimit("by");
    const valueByRow = new Map<number, string>();
    for await (const row of this.datasets.scan(dataset, selectRows(dataset.rows, spec))) {
      const groups = groupsOf(row, [column]);
      checkGroups(groups);
      valueByRow.set(row.id, groups[column] ?? "");
    }
    const tally = new Tally({ ...spec, group_by: [column] });
    for await (const sample of this.stored(id)) {
      tally.add({ ...sample, groups: { [column]: valueByRow.get(sample.row_id) ?? "" } });
    }
    return tally.result().groups?.[column] ?? [];
  }

  async agreement(id: string, request: AgreementRequest): Promise<ScorerAgreement> {
    const { scorers, dataset: own } = await this.specOf(id);
    const dataset = await this.datasets.get(request.dataset ?? own);
    const rows = paged((page) => this.datasets.rows(dataset, page));
    return agreementWithRatings({ id, scorers, samples: this.stored(id) }, { dataset, rows }, request);
  }

  /** A rare outcome is looked for in the whole run, so samples are not checked again, and others get their turn. */
  private stored(id: string, cursor?: string): AsyncIterable<EvalSample> {
    const read = (page: PageRequest) => yieldToRequests().then(() => this.runs.samples(id, page));
    return paged(read, cursor) as AsyncIterable<EvalSample>;
  }

  private async specOf(id: string): Promise<EvalSpec> {
    const { kind, spec } = await this.runs.get(id);
    if (kind === "eval") return evalSpecSchema.parse(spec);
    throw new TunesmithError("invalid_request", `Run ${id} is of kind ${kind}. Name an eval run.`);
  }
}
