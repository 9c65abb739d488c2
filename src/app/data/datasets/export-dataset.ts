import { inject, injectable } from "inversify";
import { type Dataset, MAX_COLUMNS } from "../../../domain/data/datasets/dataset.ts";
import type { DatasetExportFormat } from "../../../domain/data/datasets/import-export.ts";
import type { RowValues } from "../../../domain/data/datasets/row.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { withPauses } from "../../../domain/event-loop.ts";
import { paged } from "../../../domain/page.ts";
import type { DatasetWriter } from "../../../ports/dataset-writer.ts";
import { TOKENS } from "../../tokens.ts";
import { Datasets } from "./datasets.ts";

/** An export reads small pages, because a row may take megabytes. */
const PAGE_ROWS = 64;

@injectable()
export class ExportDataset {
  constructor(
    @inject(TOKENS.datasetWriter) private readonly writer: DatasetWriter,
    @inject(Datasets) private readonly datasets: Datasets,
  ) {}

  async run(ref: string, format: DatasetExportFormat): Promise<{ dataset: Dataset; bytes: AsyncIterable<Uint8Array> }> {
    const dataset = await this.datasets.get(ref);
    // Only version 0.1.0, which had no limit on columns, could store a dataset this wide.
    if (format !== "jsonl" && dataset.columns.length > MAX_COLUMNS) {
      const fault = `${dataset.name} has ${dataset.columns.length} columns, and the limit for a table is ${MAX_COLUMNS}.`;
      throw new TunesmithError("too_large", `${fault} Export it as jsonl.`);
    }
    return { dataset, bytes: this.writer.write({ columns: dataset.columns, rows: () => this.rows(dataset) }, format) };
  }

  private async *rows(dataset: Dataset): AsyncGenerator<RowValues> {
    const rows = paged(({ cursor }) => this.datasets.rows(dataset, { cursor, limit: PAGE_ROWS }));
    for await (const { values } of withPauses(rows)) yield values;
  }
}
