import { isDeepStrictEqual } from "node:util";
import type { Dataset } from "../../../domain/data/datasets/dataset.ts";
import { pinnedRef } from "../../../domain/data/datasets/dataset.ts";
import { parseIfJson } from "../../../domain/data/datasets/exact-json.ts";
import { nameRows } from "../../../domain/data/datasets/findings.ts";
import type { SourceRow } from "../../../domain/data/datasets/row.ts";
import { lineError } from "../../../domain/data/datasets/row.ts";
import { orUndefined, TunesmithError } from "../../../domain/errors.ts";
import { mapWithPauses } from "../../../domain/event-loop.ts";
import type { ReplyConstraint } from "../../../domain/models/constraint.ts";
import type { RunInPool } from "../../../domain/offloading.ts";
import { selectRows } from "../../../domain/runs/spec.ts";
import { formatCount } from "../../../domain/text/quantities.ts";
import type { Example } from "../../../domain/tuning/example.ts";
import { exampleOf, rowOfExample } from "../../../domain/tuning/example.ts";
import { MAX_CHARACTERS_READ } from "../../../domain/tuning/ngrams/tf-idf.ts";
import type { RowDescription } from "../../../domain/tuning/plan-split.ts";
import { planSplit } from "../../../domain/tuning/plan-split.ts";
import { targetWriter } from "../../../domain/tuning/target-format.ts";
import type { TuneResult } from "../../../domain/tuning/tune-result.ts";
import type { TuneSpec } from "../../../domain/tuning/tune-spec.ts";
import { specError, withErrorPrefix } from "../../../domain/validation.ts";
import { checkRows } from "../../data/datasets/check-rows.ts";
import type { Datasets } from "../../data/datasets/datasets.ts";
import { splitKeysOf } from "../../data/datasets/split-keys.ts";
import type { RunContext } from "../../runs/run-context.ts";

/** The rows that candidates learn from and are chosen on. The test rows are not here, so no candidate can see them. */
export interface TuningData {
  readonly train: readonly Example[];
  readonly validation: readonly Example[];
  readonly constraint: ReplyConstraint | undefined;
  /** No training row has earlier turns. */
  readonly singleTurn: boolean;
  readonly datasets: TuneResult["datasets"];
  readonly testRows: number;
  /** Which test rows ask the same question, if many do. */
  readonly testGroups: readonly number[] | undefined;
}

/** Up to this many characters of row descriptions are split in this process, which takes tens of milliseconds. */
const MAX_INLINE_SIZE = 300_000;
const SPLIT_TIMEOUT_MS = 600_000;

interface ReadRows {
  readonly dataset: Dataset;
  readonly examples: readonly Example[];
  /** A line of JSON for each example, as `planSplit` takes them. */
  readonly descriptions: string;
}

/** Splits a tune run's rows into three datasets. A resumed run makes the same split, and saves only what is missing. */
export async function splitData(
  spec: TuneSpec,
  run: RunContext,
  datasets: Datasets,
  runInPool: RunInPool,
): Promise<TuningData> {
  const source = await readRows(spec.dataset, spec, run, datasets);
  const ownTest =
    spec.test_dataset === undefined
      ? undefined
      : await withErrorPrefix("test_dataset", readRows(spec.test_dataset, spec, run, datasets));
  if (ownTest?.examples.length === 0) throw specError("test_dataset", "none of its rows has an input and a target.");
  const args: Parameters<typeof planSplit> = [spec, source.descriptions, ownTest?.descriptions];
  const isSmall = source.descriptions.length + (ownTest?.descriptions.length ?? 0) <= MAX_INLINE_SIZE;
  const plan = isSmall
    ? planSplit(...args)
    : await runInPool(planSplit, args, { timeoutMs: SPLIT_TIMEOUT_MS, signal: run.signal });
  if (!plan) throw new TunesmithError("too_large", "Splitting the rows took over ten minutes. Set a lower `limit`.");
  for (const warning of plan.warnings) await run.warn(warning);

  const { parts, format, testGroups } = plan;
  const write = targetWriter(format, spec);
  async function save(part: keyof typeof parts, from: ReadRows): Promise<{ examples: Example[]; ref: string }> {
    const examples = await mapWithPauses(parts[part], (position) => {
      const example = from.examples[position] as Example;
      return { ...example, target: write(example) };
    });
    async function* rewritten(): AsyncGenerator<SourceRow> {
      const ids = examples.map(({ id }) => id);
      let at = 0;
      for await (const { line, values } of datasets.scan(from.dataset, ids, run.signal)) {
        yield { line, values: rowOfExample(examples[at++] as Example, values, spec) };
      }
    }
    const name = `${run.id}-${part}`;
    const origin = { type: "tune", run: run.id, source: pinnedRef(from.dataset), part } as const;
    const earlier = await orUndefined(datasets.get(name), "unknown_dataset");
    const saved = isDeepStrictEqual(earlier?.origin, origin) ? earlier : undefined;
    return {
      examples,
      ref: pinnedRef(saved ?? (await datasets.save({ name, origin, rows: rewritten(), by: run.attemptId }))),
    };
  }

  const train = await save("train", source);
  const validation = await save("validation", source);
  const test = await save("test", ownTest ?? source);
  return {
    train: train.examples,
    validation: validation.examples,
    constraint: format.constraint,
    singleTurn: train.examples.every(({ prompt }) => prompt.length === (prompt[0]?.role === "system" ? 2 : 1)),
    datasets: { train: train.ref, validation: validation.ref, test: test.ref },
    testRows: test.examples.length,
    testGroups,
  };
}

async function readRows(ref: string, spec: TuneSpec, run: RunContext, datasets: Datasets): Promise<ReadRows> {
  const dataset = await datasets.get(ref);
  const examples: Example[] = [];
  const descriptions: string[] = [];
  const blank: number[] = [];
  await checkRows(datasets.scan(dataset, selectRows(dataset.rows, spec), run.signal), (row) => {
    const example = exampleOf(row, spec.columns);
    if (!example) return blank.push(row.line);
    const { line, prompt, target } = example;
    if (spec.task === "extraction" && parseIfJson(target) === target) {
      throw lineError(line, "the target is not a JSON object or list. Correct it, or remove the row.");
    }
    const keys = splitKeysOf(row, [...prompt, { role: "assistant", content: target }], spec.group_by);
    const description: RowDescription = { line, keys, target: spec.task === "generation" ? "" : target };
    descriptions.push(JSON.stringify(description));
    return examples.push(example);
  });
  const noLabels = spec.multi_label ? " For a row that has none of the labels, write []." : "";
  if (blank.length > 0)
    await run.warn(`Skipping ${nameRows(blank)} of ${dataset.name} with no input or no target.${noLabels}`);
  const long = examples.filter(({ text }) => text.length > MAX_CHARACTERS_READ).map(({ line }) => line);
  if (long.length > 0) {
    const cut = `nearest and linear read only the first ${formatCount(MAX_CHARACTERS_READ)} characters`;
    await run.warn(`${cut} of ${nameRows(long)} of ${dataset.name}. If the answer depends on the rest, shorten them.`);
  }
  return { dataset, examples, descriptions: descriptions.join("\n") };
}
