import { inject, injectable } from "inversify";
import { TunesmithError } from "../../../domain/errors.ts";
import type { EvalExportFormat, EvalReport } from "../../../domain/evaluation/exports/eval-report.ts";
import type { EvalSample } from "../../../domain/evaluation/sample.ts";
import { yieldToRequests } from "../../../domain/event-loop.ts";
import { type PageRequest, paged } from "../../../domain/page.ts";
import { isFinished } from "../../../domain/runs/kind-names.ts";
import type { DatasetWriter } from "../../../ports/dataset-writer.ts";
import type { HtmlReports } from "../../../ports/html-reports.ts";
import type { RunStore } from "../../../ports/run-store.ts";
import { Runs } from "../../runs/runs.ts";
import { TOKENS } from "../../tokens.ts";
import { EVAL_FORMATS } from "./export-formats.ts";

/** Samples are read in small pages, because each one may hold long texts. */
const PAGE_SAMPLES = 250;

/** Reads stored eval runs, for export and comparison. */
@injectable()
export class EvalReports {
  constructor(
    @inject(Runs) private readonly runs: Runs,
    @inject(TOKENS.runStore) private readonly store: RunStore,
    @inject(TOKENS.datasetWriter) private readonly tables: DatasetWriter,
    @inject(TOKENS.htmlReports) private readonly pages: HtmlReports,
  ) {}

  /** A finished tune run stands for the eval that tested its winner. */
  async get(id: string): Promise<EvalReport> {
    const run = await this.runs.get(id);
    if (run.kind === "tune" && run.result) return this.get(run.result.eval);
    if (run.kind !== "eval") {
      const advice = "Name an eval run, such as v001. `tunesmith eval run` makes one.";
      throw new TunesmithError("invalid_request", `${id} is a run of kind ${run.kind}. ${advice}`);
    }
    // A caller may scan a whole run, so samples are not validated again, and other requests run between pages.
    const readPage = ({ cursor }: PageRequest) =>
      yieldToRequests().then(() => this.store.samples(id, { cursor, limit: PAGE_SAMPLES }));
    return { run, spec: run.spec, samples: (cursor) => paged(readPage, cursor) as AsyncIterable<EvalSample> };
  }

  async export(id: string, format: EvalExportFormat): Promise<AsyncIterable<string | Uint8Array>> {
    const report = await this.get(id);
    // The run must be finished, because a format may read the samples twice and its totals must match its rows.
    if (!isFinished(report.run.status)) {
      throw new TunesmithError("conflict", `${id} is still ${report.run.status}. Wait for it, or cancel it first.`);
    }
    return EVAL_FORMATS[format].write(report, { tables: this.tables, pages: this.pages });
  }
}
