import { chunks, groupBy } from "../../../domain/collections.ts";
import type { Dataset } from "../../../domain/data/datasets/dataset.ts";
import type { RowValues, SourceRow } from "../../../domain/data/datasets/row.ts";
import { collect } from "../../../domain/page.ts";
import type { Datasets } from "./datasets.ts";

const READ_ROWS = 64;

/** A source dataset of a recipe. Its rows are never copied: the steps that edit them are replayed on each read. */
export interface DeriveSource {
  readonly dataset: Dataset;
  readonly edits: ((row: SourceRow) => RowValues)[];
  columns: readonly string[];
}

export interface RowRef {
  readonly source: DeriveSource;
  readonly id: number;
}

/** Reads the referenced rows in order, with their source's edits applied. */
export async function* readRows(
  datasets: Datasets,
  refs: readonly RowRef[],
  signal?: AbortSignal,
): AsyncGenerator<[RowRef, SourceRow]> {
  for (const some of chunks(refs, READ_ROWS)) {
    const bySource = new Map<DeriveSource, SourceRow[]>();
    for (const [source, own] of groupBy(some, (ref) => ref.source)) {
      const ids = own.map(({ id }) => id);
      bySource.set(source, await collect(datasets.scan(source.dataset, ids, signal)));
    }
    for (const ref of some) {
      const stored = bySource.get(ref.source)?.shift();
      if (!stored) throw new Error(`${ref.source.dataset.name} has lost row ${ref.id}.`);
      yield [ref, ref.source.edits.reduce((row, edit) => ({ line: row.line, values: edit(row) }), stored)];
    }
  }
}
