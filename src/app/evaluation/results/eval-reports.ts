import { setImmediate as yieldToRequests } from "node:timers/promises";
import { inject, injectable } from "inversify";
import { TunesmithError } from "../../../domain/errors.ts";
import { evalSpecSchema } from "../../../domain/evaluation/eval-spec.ts";
import type { EvalFormat, EvalReport } from "../../../domain/evaluation/exports/eval-report.ts";
import type { EvalSample } from "../../../domain/evaluation/sample.ts";
import { paged } from "../../../domain/page.ts";
import { isFinished } from "../../../domain/runs/run.ts";
import type { DatasetWriter } from "../../../ports/dataset-writer.ts";
import type { HtmlReports } from "../../../ports/html-reports.ts";
import type { RunStore } from "../../../ports/run-store.ts";
import { Runs } from "../../runs/runs.ts";
import { TOKENS } from "../../tokens.ts";
import { EVAL_FORMATS } from "./export-formats.ts";

/** A sample may hold long texts, so a full page of them would not do. */
const PAGE_SAMPLES = 250;

/** Reads eval runs back, to export or compare them. */
@injectable()
export class EvalReports {
  constructor(
    @inject(Runs) private readonly runs: Runs,
    @inject(TOKENS.runStore) private readonly store: RunStore,
    @inject(TOKENS.datasetWriter) private readonly tables: DatasetWriter,
    @inject(TOKENS.htmlReports) private readonly pages: HtmlReports,
  ) {}

  async get(id: string): Promise<EvalReport> {
    const run = await this.runs.get(id);
    if (run.kind !== "eval") {
      const advice = "Name an eval run, such as v001. `tunesmith eval run` makes one.";
      throw new TunesmithError("invalid_request", `${id} is a run of kind ${run.kind}. ${advice}`);
    }
    const page = (cursor?: string) => this.store.samples(id, { cursor, limit: PAGE_SAMPLES });
    const samples = () =>
      paged(({ cursor }) => yieldToRequests().then(() => page(cursor))) as AsyncIterable<EvalSample>;
    return { run, spec: evalSpecSchema.parse(run.spec), samples };
  }

  async export(id: string, format: EvalFormat): Promise<AsyncIterable<string | Uint8Array>> {
    const report = await this.get(id);
    // A format may read the samples twice, and its totals must match its rows.
    if (!isFinished(report.run.status)) {
      throw new TunesmithError("conflict", `${id} is still ${report.run.status}. Wait for it, or cancel it first.`);
    }
    return EVAL_FORMATS[format].write(report, { tables: this.tables, pages: this.pages });
  }
}
