import { inject, injectable } from "inversify";
import { checkColumns } from "../../../domain/data/datasets/columns.ts";
import { canonicalJson } from "../../../domain/data/datasets/comparable.ts";
import { type Dataset, pinnedRef, rowIds } from "../../../domain/data/datasets/dataset.ts";
import { DatasetChecker } from "../../../domain/data/datasets/dataset-checker.ts";
import { type ExampleSettings, forChats, previewRow, textColumnOf } from "../../../domain/data/datasets/examples.ts";
import type {
  DatasetPreview,
  DatasetReport,
  PreviewRequest,
  ReportRequest,
} from "../../../domain/data/datasets/report.ts";
import { findColumn } from "../../../domain/data/datasets/row.ts";
import { recognisedShape } from "../../../domain/data/datasets/shape-names.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { LoadedChatFormat } from "../../../domain/models/model-format.ts";
import { DEFAULT_BLOCK_LENGTH } from "../../../domain/training/text/packed-text.ts";
import { specError } from "../../../domain/validation.ts";
import { Models } from "../../models/models.ts";
import { checkRows } from "./check-rows.ts";
import { Datasets } from "./datasets.ts";
import { previewDocuments, reportDocuments } from "./document-reports.ts";
import { fingerprint } from "./fingerprint.ts";
import { findOverlap, type MappedRows } from "./overlap.ts";

const ROWS_PREVIEWED = 3;

type ChatReportRequest = Omit<ReportRequest, "columns"> & ExampleSettings;

/** Shows a dataset as training would see it, without training. */
@injectable()
export class DatasetReporter {
  constructor(
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(Models) private readonly models: Models,
  ) {}

  async report(ref: string, request: ReportRequest, signal?: AbortSignal): Promise<DatasetReport> {
    const dataset = await this.datasets.get(ref);
    const column = textColumnOf(request, dataset.columns);
    if (column === undefined) return this.reportChats(dataset, forChats(request), signal);
    const { model, renderer, against, against_columns } = request;
    const other =
      against === undefined
        ? undefined
        : { dataset: await this.datasets.get(against), column: against_columns?.input ?? column };
    const format = model === undefined ? undefined : await this.models.format(model, { renderer }, { signal });
    return reportDocuments(this.datasets, { dataset, column, format, signal }, await this.blockLength(request), other);
  }

  private async reportChats(
    dataset: Dataset,
    request: ChatReportRequest,
    signal?: AbortSignal,
  ): Promise<DatasetReport> {
    const { model, renderer, against } = request;
    checkColumns(request.columns, dataset.columns);
    const other = against === undefined ? undefined : await this.datasets.get(against);
    const otherRows = other && this.rowsToCompare(other, request, signal);
    const format = model === undefined ? undefined : await this.models.format(model, { renderer }, { signal });

    const maxLength = await this.maxLength(request);
    const survey = new DatasetChecker(withPromptOf(format, request), format, maxLength);
    const firstLines = new Map<string, number>();
    for await (const row of this.datasets.scan(dataset, rowIds(dataset), signal)) {
      const chats = await survey.add(row);
      if (!chats) continue;
      const key = fingerprint(canonicalJson(chats));
      const first = firstLines.get(key);
      if (first === undefined) firstLines.set(key, row.line);
      else survey.findings.add("duplicate", row, [`the same as line ${first}.`]);
    }
    if (other && otherRows) {
      const own = { rows: this.datasets.scan(dataset, rowIds(dataset), signal), mapping: request };
      for (const row of await findOverlap(own, otherRows)) {
        survey.findings.add("overlap", row, [`also at line ${row.otherLine} of ${pinnedRef(other)}.`]);
      }
    }

    const findings = survey.findings.list();
    return {
      dataset: pinnedRef(dataset),
      ok: survey.usable.length > 0 && findings.every(({ severity }) => severity !== "error"),
      rows: dataset.rows,
      usable: survey.usable.length,
      renderer: format?.rendererName ?? null,
      max_length: maxLength ?? null,
      tokens: survey.tokenCounts(),
      findings,
      warnings: await survey.warnings(),
    };
  }

  async preview(ref: string, request: PreviewRequest): Promise<DatasetPreview> {
    const dataset = await this.datasets.get(ref);
    const column = textColumnOf(request, dataset.columns);
    if (column === undefined) checkColumns(forChats(request).columns, dataset.columns);
    const ids = request.rows ?? rowIds({ rows: Math.min(dataset.rows, ROWS_PREVIEWED) });
    const absent = ids.find((id) => id >= dataset.rows);
    if (absent !== undefined) {
      throw new TunesmithError("not_found", `${ref} has no row ${absent}. Its ids run from 0 to ${dataset.rows - 1}.`);
    }
    const format = await this.models.format(request.model, { renderer: request.renderer });
    if (column !== undefined) {
      return previewDocuments(this.datasets, { dataset, ids, column, format }, await this.blockLength(request));
    }
    const maxLength = await this.maxLength(request);
    const examples: DatasetPreview["examples"] = [];
    await checkRows(this.datasets.scan(dataset, ids), async (row) => {
      for (const example of await format.run(previewRow, row, withPromptOf(format, forChats(request)), maxLength)) {
        examples.push({ row_id: row.id, line: row.line, ...example });
      }
    });
    return { dataset: pinnedRef(dataset), renderer: format.rendererName, examples };
  }

  /** As in training, the model's context length is both the default and the upper limit of `max_length`. */
  private async maxLength({
    model,
    max_length,
  }: Pick<ReportRequest, "model" | "max_length">): Promise<number | undefined> {
    const context = model === undefined ? undefined : await this.models.contextLength(model);
    return context === undefined ? max_length : Math.min(max_length ?? context, context);
  }

  private async blockLength({
    model,
    max_length = DEFAULT_BLOCK_LENGTH,
  }: Pick<ReportRequest, "model" | "max_length">): Promise<number> {
    return (await this.maxLength({ model, max_length })) ?? max_length;
  }

  private rowsToCompare(
    other: Dataset,
    { columns, against_columns }: ChatReportRequest,
    signal?: AbortSignal,
  ): MappedRows {
    const shared = columns && findColumn(columns.input, other.columns) ? { input: columns.input } : undefined;
    const mapping = { columns: against_columns ?? shared };
    if (!mapping.columns && !recognisedShape(other.columns)) {
      const advice = `Say which of its columns holds the question: ${other.columns.join(", ")}.`;
      throw specError("against_columns", `the rows of ${other.name} are not chats. ${advice}`);
    }
    checkColumns(mapping.columns, other.columns);
    return { rows: this.datasets.scan(other, rowIds(other), signal), mapping };
  }
}

/** Defaults the system prompt to the checkpoint's own, as a run that starts from that checkpoint would. */
function withPromptOf<Request extends { system_prompt?: string }>(
  format: LoadedChatFormat | undefined,
  request: Request,
): Request {
  return { ...request, system_prompt: request.system_prompt ?? format?.systemPrompt };
}
