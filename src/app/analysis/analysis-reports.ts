import { inject, injectable } from "inversify";
import { opName } from "../../domain/analysis/ops/ops.ts";
import type { AnalysisExportFormat, AnalysisReport, StoredOperation } from "../../domain/analysis/report.ts";
import { TunesmithError } from "../../domain/errors.ts";
import type { Page, PageRequest } from "../../domain/page.ts";
import type { HtmlReports } from "../../ports/html-reports.ts";
import type { TensorFiles } from "../../ports/tensor-files.ts";
import { Runs } from "../runs/runs.ts";
import { TOKENS } from "../tokens.ts";
import { AnalysisStore } from "./analysis-store.ts";
import { ANALYSIS_FORMATS } from "./export-formats.ts";

/** Reads the results of analysis runs. A finished operation can be read even if its run later fails. */
@injectable()
export class AnalysisReports {
  constructor(
    @inject(Runs) private readonly runs: Runs,
    @inject(AnalysisStore) private readonly store: AnalysisStore,
    @inject(TOKENS.tensorFiles) private readonly tensorFiles: TensorFiles,
    @inject(TOKENS.htmlReports) private readonly pages: HtmlReports,
  ) {}

  async get(id: string): Promise<AnalysisReport> {
    const { run, spec } = await this.analysis(id);
    const stored = await Promise.all(spec.ops.map((op) => this.store.find(id, opName(op))));
    return { run, spec, operations: stored.filter((each) => each !== undefined) };
  }

  async operations(id: string, { limit, cursor }: PageRequest): Promise<Page<StoredOperation>> {
    const { operations } = await this.get(id);
    const start = operations.findIndex(({ name }) => name === cursor) + 1;
    const data = operations.slice(start, start + limit);
    return { data, next_cursor: start + limit < operations.length ? (data.at(-1)?.name ?? null) : null };
  }

  async operation(id: string, name: string): Promise<StoredOperation> {
    const names = (await this.analysis(id)).spec.ops.map(opName);
    if (names.includes(name)) return this.store.get(id, name);
    throw new TunesmithError("not_found", `${id} has no operation "${name}". It has: ${names.join(", ")}.`);
  }

  async file(id: string, name: string, file: string): Promise<Uint8Array> {
    const { files } = await this.operation(id, name);
    if (files.includes(file)) return (await this.store.filesOf(id, name)).read(file);
    throw new TunesmithError(
      "not_found",
      `${id}/${name} has no file "${file}". It has: ${files.join(", ") || "none"}.`,
    );
  }

  async export(id: string, format: AnalysisExportFormat): Promise<string | Uint8Array> {
    const { pages, tensorFiles, store } = this;
    const tensorsOf = async (name: string) => (await store.load(id, name)).tensors;
    return ANALYSIS_FORMATS[format].write(await this.get(id), { pages, tensorFiles, tensorsOf });
  }

  private async analysis(id: string): Promise<Pick<AnalysisReport, "run" | "spec">> {
    const run = await this.runs.get(id);
    if (run.kind === "analysis") return { run, spec: run.spec };
    throw new TunesmithError("invalid_request", `${id} is a run of kind ${run.kind}. Name an analysis, such as a001.`);
  }
}
