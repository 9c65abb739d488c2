import { inject, injectable } from "inversify";
import type { Dataset } from "../../../domain/data/datasets/dataset.ts";
import type { HubImport } from "../../../domain/data/datasets/import-export.ts";
import type { SourceRow } from "../../../domain/data/datasets/row.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { sum } from "../../../domain/statistics/moments.ts";
import type { DatasetReader } from "../../../ports/dataset-reader.ts";
import type { DatasetSource, ResolvedSplit } from "../../../ports/dataset-source.ts";
import type { Config } from "../../config/config.ts";
import { TOKENS } from "../../tokens.ts";
import { Datasets } from "./datasets.ts";

@injectable()
export class ImportDataset {
  constructor(
    @inject(TOKENS.config) private readonly config: Config,
    @inject(TOKENS.datasetSource) private readonly source: DatasetSource,
    @inject(TOKENS.datasetReader) private readonly reader: DatasetReader,
    @inject(Datasets) private readonly datasets: Datasets,
  ) {}

  async run({ name, limit, ...ref }: HubImport, signal: AbortSignal): Promise<Dataset> {
    const { files, partial, ...found } = await this.source.find(ref, signal);
    if (limit === undefined) this.checkSize(files);
    const warnings = partial
      ? ["The Hub has converted only the first 5 GB of this split, so later rows are missing."]
      : [];
    const onWarning = (message: string): void => {
      if (!warnings.includes(message)) warnings.push(message);
    };
    const rows = this.rows(files, { limit, onWarning, signal });
    return this.datasets.save({ name, origin: { type: "hub", ...found }, rows, warnings });
  }

  private async *rows(
    files: ResolvedSplit["files"],
    { limit, onWarning, signal }: { limit?: number; onWarning: (message: string) => void; signal: AbortSignal },
  ): AsyncGenerator<SourceRow> {
    let line = 0;
    for (const [index, file] of files.entries()) {
      this.checkSize(files.slice(0, index + 1));
      for await (const { values } of this.reader.read(file.open(), { format: "parquet", onWarning })) {
        signal.throwIfAborted();
        yield { line: ++line, values };
        if (line === limit) return;
      }
    }
  }

  private checkSize(files: ResolvedSplit["files"]): void {
    const bytes = sum(files.map(({ size }) => size));
    const max = this.config.limits.upload_bytes;
    if (bytes <= max) return;
    throw new TunesmithError(
      "too_large",
      `The import needs ${bytes} bytes, over limits.upload_bytes (${max}). Take fewer rows with \`limit\`, or raise that.`,
    );
  }
}
