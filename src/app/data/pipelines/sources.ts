import { inject, injectable } from "inversify";
import type { RowValues } from "../../../domain/data/datasets/row.ts";
import type { StoredPipeline } from "../../../domain/data/pipelines/pipeline-spec.ts";
import type { InFlightRow } from "../../../domain/data/pipelines/row.ts";
import { selectRows } from "../../../domain/runs/spec.ts";
import { Datasets } from "../datasets/datasets.ts";
import { digest } from "./digest.ts";
import { SourceDocuments } from "./source-documents.ts";

interface SourceItem {
  /** The value that is hashed into the row's id, so that the same row has the same id in every run. */
  readonly identity: unknown;
  readonly source: string;
  readonly values: RowValues;
}

interface SourceReader {
  readonly size: number;
  readonly columns: readonly string[];
  items(positions: readonly number[]): AsyncIterable<SourceItem> | Iterable<SourceItem>;
}

export interface PipelineSource {
  readonly size: number;
  /** The number of rows that the spec's `limit` selects. */
  readonly selected: number;
  readonly columns: readonly string[];
  rows(): AsyncIterable<InFlightRow>;
}

/** Opens the rows that a pipeline starts from: a dataset, rows in the spec, or documents. */
@injectable()
export class PipelineSources {
  constructor(
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(SourceDocuments) private readonly documents: SourceDocuments,
  ) {}

  async open(spec: StoredPipeline): Promise<PipelineSource> {
    const { size, columns, items } = await this.readerOf(spec);
    const positions = selectRows(size, spec);
    return { size, columns, selected: positions.length, rows: () => withRowIds(items(positions)) };
  }

  private async readerOf({ source, inputs }: StoredPipeline): Promise<SourceReader> {
    const { datasets, documents: copies } = this;
    if (inputs.dataset !== null) {
      const dataset = await datasets.get(inputs.dataset);
      return {
        size: dataset.rows,
        columns: dataset.columns,
        async *items(positions) {
          for await (const { line, values } of datasets.scan(dataset, positions)) {
            yield { identity: values, source: `${inputs.dataset} line ${line}`, values };
          }
        },
      };
    }
    if (source.rows) {
      const items = source.rows.map((values, at) => ({ identity: values, source: `source.rows[${at}]`, values }));
      const columns = [...new Set(source.rows.flatMap(Object.keys))];
      return { size: items.length, columns, items: (positions) => pick(items, positions) };
    }
    const documents = Object.entries(inputs.documents);
    return {
      size: documents.length,
      columns: ["path", "text"],
      async *items(positions) {
        for (const [path, hash] of pick(documents, positions)) {
          yield { identity: path, source: path, values: { path, text: await copies.readCopy(path, hash) } };
        }
      },
    };
  }
}

function pick<T>(items: readonly T[], positions: readonly number[]): T[] {
  return positions.flatMap((at) => items.slice(at, at + 1));
}

async function* withRowIds(items: ReturnType<SourceReader["items"]>): AsyncGenerator<InFlightRow> {
  const copies = new Map<string, number>();
  for await (const { identity, source, values } of items) {
    const hash = digest(identity);
    const copy = copies.get(hash) ?? 0;
    copies.set(hash, copy + 1);
    const id = copy === 0 ? hash : `${hash}-${copy}`;
    const row = { id, parent: null, source, status: "written", step: null, reason: null, values } as const;
    const isEmptyDocument = identity === source && values.text === "";
    yield { ...row, calls: [], ...(isEmptyDocument && { status: "filtered", step: "source", reason: "It is empty." }) };
  }
}
