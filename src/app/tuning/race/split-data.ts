import { isDeepStrictEqual } from "node:util";
import { normalizeForComparison } from "../../../domain/data/datasets/comparable.ts";
import type { Dataset } from "../../../domain/data/datasets/dataset.ts";
import { pinnedRef } from "../../../domain/data/datasets/dataset.ts";
import { parseIfJson } from "../../../domain/data/datasets/exact-json.ts";
import { nameRows } from "../../../domain/data/datasets/findings.ts";
import type { SourceRow } from "../../../domain/data/datasets/row.ts";
import { lineError } from "../../../domain/data/datasets/row.ts";
import { orUndefined } from "../../../domain/errors.ts";
import type { ReplyConstraint } from "../../../domain/models/constraint.ts";
import { selectRows } from "../../../domain/runs/spec.ts";
import type { Example } from "../../../domain/tuning/example.ts";
import { classesOf, exampleOf, rowOfExample } from "../../../domain/tuning/example.ts";
import { quoted, targetFormatOf } from "../../../domain/tuning/target-format.ts";
import type { KeyedRow, ThreeWaySplit } from "../../../domain/tuning/three-way-split.ts";
import { questionGroups, threeWaySplit } from "../../../domain/tuning/three-way-split.ts";
import type { TuneResult } from "../../../domain/tuning/tune-result.ts";
import type { TuneSpec } from "../../../domain/tuning/tune-spec.ts";
import { withErrorPrefix } from "../../../domain/validation.ts";
import { checkRows } from "../../data/datasets/check-rows.ts";
import type { Datasets } from "../../data/datasets/datasets.ts";
import { splitKeysOf } from "../../data/datasets/split-keys.ts";
import type { RunContext } from "../../runs/run-context.ts";

/** The rows that candidates learn from and are chosen on. The test rows are not here, so no candidate can see them. */
export interface TuningData {
  readonly train: readonly Example[];
  readonly validation: readonly Example[];
  readonly constraint: ReplyConstraint | undefined;
  readonly datasets: TuneResult["datasets"];
  readonly testRows: number;
  /** Which test rows ask the same question, if many do. */
  readonly testGroups: readonly number[] | undefined;
}

type SplitRow = KeyedRow & { readonly example: Example };

/** Splits a tune run's rows into three datasets. A resumed run makes the same split, and saves only what is missing. */
export async function splitData(spec: TuneSpec, run: RunContext, datasets: Datasets): Promise<TuningData> {
  const source = await datasets.get(spec.dataset);
  const testSource = spec.test_dataset === undefined ? undefined : await datasets.get(spec.test_dataset);

  async function read(dataset: Dataset): Promise<SplitRow[]> {
    const rows: SplitRow[] = [];
    const blank: number[] = [];
    await checkRows(datasets.scan(dataset, selectRows(dataset.rows, spec), run.signal), (row) => {
      const example = exampleOf(row, spec.columns);
      if (!example) return blank.push(row.line);
      if (spec.task === "extraction" && parseIfJson(example.target) === example.target) {
        throw lineError(row.line, "the target is not a JSON object or list. Correct it, or remove the row.");
      }
      const chat = [...example.prompt, { role: "assistant", content: example.target } as const];
      return rows.push({ example, keys: splitKeysOf(row, chat, spec.group_by), classes: foldedClasses(example, spec) });
    });
    if (blank.length > 0) await run.warn(`Skipping ${nameRows(blank)} of ${dataset.name} with no input or no target.`);
    return rows;
  }

  const rows = await read(source);
  const ownTest = testSource && (await withErrorPrefix("test_dataset", read(testSource)));
  const split = threeWaySplit(rows, ownTest, spec.seed);
  const format = targetFormatOf(
    split.train.map(({ example }) => example),
    spec,
  );
  for (const warning of [...format.warnings, ...warningsOf(split, spec)]) await run.warn(warning);

  async function save(
    part: keyof TuningData["datasets"],
    from: Dataset,
  ): Promise<{ examples: Example[]; ref: string }> {
    const examples = split[part].map(({ example }) => ({ ...example, target: format.standardise(example) }));
    async function* rewritten(): AsyncGenerator<SourceRow> {
      let at = 0;
      for await (const { line, values } of datasets.scan(
        from,
        examples.map(({ id }) => id),
        run.signal,
      )) {
        yield { line, values: rowOfExample(examples[at++] as Example, values, spec) };
      }
    }
    const name = `${run.id}-${part}`;
    const origin = { type: "tune", run: run.id, source: pinnedRef(from), part } as const;
    const earlier = await orUndefined(datasets.get(name), "unknown_dataset");
    const saved = isDeepStrictEqual(earlier?.origin, origin) ? earlier : undefined;
    return {
      examples,
      ref: pinnedRef(saved ?? (await datasets.save({ name, origin, rows: rewritten(), by: run.attemptId }))),
    };
  }

  const train = await save("train", source);
  const validation = await save("validation", source);
  const test = await save("test", testSource ?? source);
  return {
    train: train.examples,
    validation: validation.examples,
    constraint: format.constraint,
    datasets: { train: train.ref, validation: validation.ref, test: test.ref },
    testRows: split.test.length,
    testGroups: questionGroups(split.test),
  };
}

function foldedClasses(example: Example, spec: TuneSpec): string[] {
  return classesOf(example, spec).map(normalizeForComparison);
}

const FEW_ROWS = 30;

function warningsOf({ train, validation, test, leaking }: ThreeWaySplit<SplitRow>, spec: TuneSpec): string[] {
  const known = new Set(train.flatMap(({ classes }) => classes));
  const unknown = [...new Set(test.flatMap(({ classes }) => classes))].filter((label) => !known.has(label));
  const lines = leaking.map(({ example }) => example.line).sort((a, b) => a - b);
  return [
    lines.length > 0 &&
      `Skipping ${nameRows(lines)} whose question${spec.group_by ? " or group" : ""} is in the test rows too.`,
    unknown.length > 0 &&
      `No training row has these labels of the test rows, so they count as mistakes: ${quoted(unknown)}.`,
    Math.min(validation.length, test.length) < FEW_ROWS &&
      `With ${validation.length} validation rows and ${test.length} test rows, the choice and the score are rough.`,
  ].filter((warning) => warning !== false);
}
