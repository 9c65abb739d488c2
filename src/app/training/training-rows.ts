import type { Message } from "../../domain/chat/message.ts";
import { requireColumns } from "../../domain/data/datasets/columns.ts";
import type { Dataset } from "../../domain/data/datasets/dataset.ts";
import { nameRows } from "../../domain/data/datasets/findings.ts";
import type { SourceRow } from "../../domain/data/datasets/row.ts";
import { relatedRows, rowsToHoldOut, type SplitKeys, splitRows } from "../../domain/data/datasets/split.ts";
import { TunesmithError } from "../../domain/errors.ts";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import { Pcg64 } from "../../domain/random.ts";
import { BatchPlan } from "../../domain/training/batches.ts";
import type { ResolvedSpec, TrainingSpec } from "../../domain/training/training-spec.ts";
import { specError } from "../../domain/validation.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import { splitKeysOf } from "../data/datasets/split-keys.ts";

export interface RowValidation {
  /** The ids of the rows that a run can use. */
  readonly usable: number[];
  readonly warnings: string[];
}

/** Reads a dataset as one kind of training run needs it. Rows are read on demand, so a run holds only their ids. */
export abstract class RowReader<Spec = unknown> {
  constructor(
    protected readonly spec: Spec,
    protected readonly format: LoadedChatFormat,
    readonly dataset: Dataset,
    protected readonly datasets: Datasets,
  ) {}

  /** Renders every row once. Throws for invalid rows, and warns of rows that are skipped, truncated or look wrong. */
  abstract validate(signal?: AbortSignal): Promise<RowValidation>;
  /** Returns the chat of a usable row, including its target reply if it has one. */
  abstract chatOf(row: SourceRow): readonly Message[];
}

/** The rows that a run trains on, and those that it holds out, each with the reader of their dataset. */
export interface TrainingRows<Reader extends RowReader> {
  readonly train: { readonly reader: Reader; readonly ids: number[] };
  readonly test: { readonly reader: Reader; readonly ids: number[] };
  /** The result of validating the spec's `dataset`, as opposed to its `test_dataset`. */
  readonly validation: Awaited<ReturnType<Reader["validate"]>>;
  readonly warnings: string[];
}

/** Checks every row, and decides which are held out. The same spec always gives the same rows. */
export async function trainingRows<Spec extends TrainingSpec, Reader extends RowReader>(
  ReaderClass: new (spec: Spec, format: LoadedChatFormat, dataset: Dataset, datasets: Datasets) => Reader,
  spec: Spec,
  format: LoadedChatFormat,
  datasets: Datasets,
  signal?: AbortSignal,
): Promise<TrainingRows<Reader>> {
  const reader = new ReaderClass(spec, format, await datasets.get(spec.dataset), datasets);
  const groupColumns = spec.group_by === undefined ? [] : [spec.group_by];
  requireColumns("group_by", groupColumns, reader.dataset.columns);
  const validation = (await reader.validate(signal)) as TrainingRows<Reader>["validation"];
  const { usable, warnings } = validation;

  async function keysOf(from: RowReader, ids: readonly number[]): Promise<(SplitKeys & { line: number })[]> {
    const keys = [];
    for await (const row of datasets.scan(from.dataset, ids, signal)) {
      keys.push({
        ...splitKeysOf(row, spec.split_by === "question" ? from.chatOf(row) : [], spec.group_by),
        line: row.line,
      });
    }
    return keys;
  }

  if (spec.test_dataset === undefined) {
    const size = rowsToHoldOut(spec.test_size, usable.length);
    if (size >= usable.length) {
      throw specError("test_size", `holding out ${size} of ${usable.length} usable rows leaves none to train on.`);
    }
    const { train, test } = splitRows(usable, size, spec.seed, size > 0 ? await keysOf(reader, usable) : []);
    if (train.length === 0) {
      const advice = "Group by another column, name a test_dataset, or set `split_by: row`.";
      throw specError("test_size", `all the rows share a question or a group, so none can be held out. ${advice}`);
    }
    const isFarOff = test.length < size / 2 || test.length > size * 2;
    const held = `test_size asks for ${size} rows, but ${test.length} are held out, to keep each question or group on one side.`;
    return {
      train: { reader, ids: train },
      test: { reader, ids: test },
      validation,
      warnings: isFarOff ? [...warnings, held] : warnings,
    };
  }

  const testDataset = await datasets.get(spec.test_dataset);
  const testReader = new ReaderClass({ ...spec, limit: undefined }, format, testDataset, datasets);
  requireColumns("group_by", groupColumns, testReader.dataset.columns);
  const test = await testReader.validate(signal).catch((error) => {
    if (!(error instanceof TunesmithError)) throw error;
    throw new TunesmithError(error.code, `test_dataset: ${error.message}`, { faults: error.faults });
  });
  const keys = [...(await keysOf(reader, usable)), ...(await keysOf(testReader, test.usable))];
  const leaking = new Set(relatedRows(keys).flatMap((group) => (group.some((i) => i >= usable.length) ? group : [])));
  const kept = usable.filter((_, i) => !leaking.has(i));
  if (kept.length === 0) {
    throw specError("test_dataset", "it has the question of every training row. Name other rows, or set test_size.");
  }
  const lines = keys.filter((_, i) => i < usable.length && leaking.has(i)).map(({ line }) => line);
  const shared = `Skipping ${nameRows(lines)} whose question${spec.group_by ? " or group" : ""} is in test_dataset too.`;
  return {
    train: { reader, ids: new Pcg64(spec.seed).shuffle(kept) },
    test: { reader: testReader, ids: test.usable },
    validation,
    warnings: [
      ...warnings,
      ...(lines.length > 0 ? [shared] : []),
      ...test.warnings.filter((text) => !warnings.includes(text)).map((text) => `test_dataset: ${text}`),
    ],
  };
}

/** Divides the training rows into batches. Throws if they do not make a single batch. */
export function planBatches(ids: readonly number[], spec: ResolvedSpec<TrainingSpec>): BatchPlan<number> {
  const { batch_size: batchSize, epochs, drop_last: dropLast, max_steps: maxSteps } = spec;
  const plan = new BatchPlan(ids, { batchSize, epochs, dropLast, maxSteps });
  if (plan.totalSteps > 0) return plan;
  throw specError("drop_last", `${ids.length} rows do not fill one batch. Lower batch_size, or keep the last batch.`);
}

/** The rows that a run trains on in its first `steps` steps, each once. */
export function rowsOfFirstSteps(rows: readonly number[], spec: ResolvedSpec<TrainingSpec>, steps: number): number[] {
  const trained = new Set<number>();
  for (const batch of planBatches(rows, spec).from(0)) {
    if (batch.step >= steps) break;
    for (const row of batch.rows) trained.add(row);
  }
  return [...trained];
}
