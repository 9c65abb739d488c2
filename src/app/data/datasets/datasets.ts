import { createHash } from "node:crypto";
import { setImmediate as yieldToRequests } from "node:timers/promises";
import { inject, injectable } from "inversify";
import { chunks } from "../../../domain/collections.ts";
import {
  type Dataset,
  type DatasetOrigin,
  MAX_COLUMNS,
  parseDatasetRef,
  pinnedRef,
} from "../../../domain/data/datasets/dataset.ts";
import type { FileReadOptions } from "../../../domain/data/datasets/import-export.ts";
import type { SourceRow } from "../../../domain/data/datasets/row.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { withPauses } from "../../../domain/event-loop.ts";
import { MAX_PAGE_SIZE, type Page, type PageRequest } from "../../../domain/page.ts";
import { didYouMean } from "../../../domain/text/nearest.ts";
import type { DatasetReader } from "../../../ports/dataset-reader.ts";
import type { DatasetDraft, DatasetStore, StoredRow } from "../../../ports/dataset-store.ts";
import type { AttemptId } from "../../../ports/run-store.ts";
import { TOKENS } from "../../tokens.ts";

/** How many characters of JSON are buffered before a batch of rows is stored. */
const IMPORT_BATCH_CHARS = 1_000_000;
const IMPORT_BATCH_ROWS = 5000;
/** A row may take megabytes, so a scan holds only this many at a time. */
const SCAN_ROWS = 64;
const VERSION_LENGTH = 12;

export interface DatasetUpload extends FileReadOptions {
  readonly name: string;
  readonly bytes: AsyncIterable<Uint8Array>;
}

export interface NewDatasetVersion {
  readonly name: string;
  readonly origin: DatasetOrigin;
  readonly rows: AsyncIterable<SourceRow>;
  /** This list is read after the last row, so the producer of the rows may add to it until then. */
  readonly warnings?: readonly string[];
  /** The run attempt that creates this version. Saving fails if that attempt is no longer running at the end. */
  readonly by?: AttemptId;
}

@injectable()
export class Datasets {
  constructor(
    @inject(TOKENS.datasetStore) private readonly store: DatasetStore,
    @inject(TOKENS.datasetReader) private readonly reader: DatasetReader,
  ) {}

  add({ name, bytes, ...options }: DatasetUpload): Promise<Dataset> {
    const warnings: string[] = [];
    const rows = this.reader.read(withPauses(bytes), { ...options, onWarning: (message) => warnings.push(message) });
    return this.save({ name, origin: { type: "upload" }, rows, warnings });
  }

  /** Stores the rows as the name's newest version. If the stream fails, nothing is kept. */
  async save(version: NewDatasetVersion): Promise<Dataset> {
    const draft = await this.store.draft();
    try {
      return await this.fill(draft, version);
    } catch (error) {
      await draft.discard();
      throw error;
    }
  }

  async get(ref: string): Promise<Dataset> {
    const dataset = await this.store.find(parseDatasetRef(ref));
    if (dataset) return dataset;
    const names = (await this.store.list({ limit: MAX_PAGE_SIZE })).data.map(({ name }) => name);
    const advice = didYouMean(parseDatasetRef(ref).name, names) || " Upload it first, with `tunesmith data add`.";
    throw new TunesmithError("unknown_dataset", `There is no dataset "${ref}".${advice}`);
  }

  list(page: PageRequest): Promise<Page<Dataset>> {
    return this.store.list(page);
  }

  async rows(dataset: Dataset, page: PageRequest): Promise<Page<StoredRow>> {
    const rows = await this.store.rows(dataset, page);
    if (rows.data.length === 0) await this.refuseIfDeleted(dataset);
    return rows;
  }

  async rowsById(dataset: Dataset, ids: readonly number[]): Promise<StoredRow[]> {
    const rows = await this.store.rowsById(dataset, ids);
    if (rows.length < ids.length) await this.refuseIfDeleted(dataset);
    return rows;
  }

  /** Streams the rows with these ids, holding only a few in memory at a time. */
  async *scan(dataset: Dataset, ids: readonly number[], signal?: AbortSignal): AsyncGenerator<StoredRow> {
    for (const some of chunks(ids, SCAN_ROWS)) {
      await yieldToRequests();
      signal?.throwIfAborted();
      yield* await this.rowsById(dataset, some);
    }
  }

  /** Without this check, a reader of a dataset that is deleted midway would take the rows so far for all of them. */
  private async refuseIfDeleted(dataset: Dataset): Promise<void> {
    if (await this.store.find(dataset)) return;
    throw new TunesmithError("unknown_dataset", `Dataset ${pinnedRef(dataset)} was deleted while it was being read.`);
  }

  private async fill(
    draft: DatasetDraft,
    { name, origin, rows: source, warnings = [], by }: NewDatasetVersion,
  ): Promise<Dataset> {
    const hash = createHash("sha256");
    const columns = new Set<string>();
    const batch: StoredRow[] = [];
    let batchChars = 0;
    let rows = 0;
    for await (const row of withPauses(source)) {
      const json = JSON.stringify(row.values);
      hash.update(json);
      for (const column of Object.keys(row.values)) columns.add(column);
      if (columns.size > MAX_COLUMNS) throw tooManyColumns(row.line);
      batch.push({ id: rows++, line: row.line, values: row.values });
      batchChars += json.length;
      if (batchChars < IMPORT_BATCH_CHARS && batch.length < IMPORT_BATCH_ROWS) continue;
      await draft.append(batch.splice(0));
      batchChars = 0;
    }
    await draft.append(batch);
    const version = hash.digest("hex").slice(0, VERSION_LENGTH);
    return draft.publish({ name, version, rows, columns: [...columns], warnings: [...warnings], origin }, by);
  }
}

function tooManyColumns(line: number): TunesmithError {
  return new TunesmithError(
    "too_large",
    `Line ${line}: the rows have more different keys than the limit of ${MAX_COLUMNS} columns. ` +
      "Give every row the same keys, or nest the varying ones in an object under one key.",
  );
}
