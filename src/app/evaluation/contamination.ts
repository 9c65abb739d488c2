import { inject, injectable } from "inversify";
import type { RowMapping } from "../../domain/data/datasets/columns.ts";
import { type Dataset, pinnedRef, rowIds } from "../../domain/data/datasets/dataset.ts";
import { forChats } from "../../domain/data/datasets/examples.ts";
import { nameRows } from "../../domain/data/datasets/findings.ts";
import { findColumn } from "../../domain/data/datasets/row.ts";
import type { EvalSpec } from "../../domain/evaluation/eval-spec.ts";
import type { PinnedChatModel } from "../../domain/models/pinned-model.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import type { DpoSpec } from "../../domain/training/dpo-spec.ts";
import type { TunedSettings } from "../../domain/tuning/tuned-model.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { findOverlap, type OverlappingRow } from "../data/datasets/overlap.ts";
import type { CheckpointLineage } from "../models/model-names.ts";
import { Models } from "../models/models.ts";
import { TOKENS } from "../tokens.ts";
import { rowsOfFirstSteps } from "../training/training-rows.ts";
import { rowsOfRun } from "./rows-of-run.ts";
import { linesInTrainedText } from "./text-contamination.ts";

/** Finds an eval's questions that its model was trained on. */
@injectable()
export class ContaminationCheck {
  constructor(
    @inject(Models) private readonly models: Models,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(TOKENS.runStore) private readonly runs: RunStore,
  ) {}

  /**
   * Warns of the eval's questions that the checkpoint was trained on, by its own run or by one that it started from.
   * Held-out and unreached rows do not count.
   */
  async warnings(spec: EvalSpec, dataset: Dataset, { tuned }: PinnedChatModel): Promise<string[]> {
    const { origin } = dataset;
    if (origin.type === "tune" && origin.part === "test" && origin.run === tuned?.run) return [];
    if (tuned && !tuned.checkpoint) return this.warningsOfTuned(tuned, spec, dataset);
    const warnings = new Set<string>();
    let lineage = await this.models.lineage(spec.model);
    while (lineage) {
      for (const warning of await this.warningsOfRun(lineage, spec, dataset)) warnings.add(warning);
      const parent = await this.models.lineage(lineage.run.spec.base_model);
      // The parent must be older, because a name under `models` may since have been pointed at a later checkpoint.
      lineage = parent && parent.run.created_at < lineage.run.created_at ? parent : undefined;
    }
    return [...warnings];
  }

  /** For a tune run's model that is not a fine-tune. It was fitted on, or takes its examples from, whole datasets. */
  private async warningsOfTuned(tuned: TunedSettings, spec: EvalSpec, dataset: Dataset): Promise<string[]> {
    const { datasets } = this;
    const mapping = { columns: (await this.runs.find(tuned.run))?.spec.columns } as RowMapping;
    const ids = selectRows(dataset.rows, spec);
    const warnings: string[] = [];
    for (const ref of tuned.datasets) {
      const seen = await datasets.get(ref);
      const overlap = await findOverlap(
        { rows: datasets.scan(dataset, ids), mapping: spec },
        { rows: datasets.scan(seen, rowIds(seen)), mapping },
      );
      warnings.push(...overlapWarnings(overlap, ids.length, spec, dataset, { dataset: ref, mapping }));
    }
    return warnings;
  }

  private async warningsOfRun(lineage: CheckpointLineage, spec: EvalSpec, dataset: Dataset): Promise<string[]> {
    const { models, datasets } = this;
    const training = lineage.run.spec;
    const { model, step } = lineage.checkpoint;
    const ids = selectRows(dataset.rows, spec);
    if (training.kind === "sft" && training.columns?.text !== undefined) {
      const text = { spec: training, column: training.columns.text, steps: step, format: () => models.format(model) };
      const lines = await linesInTrainedText({ rows: datasets.scan(dataset, ids), mapping: spec }, text, datasets);
      if (lines.length === 0) return [];
      return [`${describeOverlap(spec.model, lines, ids.length)} It is in the text of ${training.dataset}.`];
    }
    const trainingSet = await datasets.get(training.dataset);
    const mapping = training.kind === "dpo" ? promptsOf(training, trainingSet) : forChats(training);
    const overlapWith = (trainingIds: readonly number[]): Promise<OverlappingRow[]> =>
      findOverlap(
        { rows: datasets.scan(dataset, ids), mapping: spec },
        { rows: datasets.scan(trainingSet, trainingIds), mapping },
      );
    // Finding the rows that were trained on means rendering them all, so first check whether any question overlaps at
    // all.
    if ((await overlapWith(selectRows(trainingSet.rows, training))).length === 0) return [];

    const { train } = await rowsOfRun(training, await models.format(model), datasets);
    const trained = rowsOfFirstSteps(train.ids, training, step);
    return overlapWarnings(await overlapWith(trained), ids.length, spec, dataset, {
      dataset: training.dataset,
      mapping,
    });
  }
}

function describeOverlap(model: string, lines: readonly number[], total: number): string {
  return `${model} was trained on the question in ${nameRows(lines)} of these ${total}, so its score may be too high.`;
}

function overlapWarnings(
  overlap: readonly OverlappingRow[],
  total: number,
  spec: EvalSpec,
  dataset: Dataset,
  training: { dataset: string; mapping: RowMapping },
): string[] {
  if (overlap.length === 0) return [];
  const lines = overlap.map(({ line }) => line);
  return [
    `${describeOverlap(spec.model, lines, total)} ` +
      `To list them: tunesmith data check ${pinnedRef(dataset)} --against ${training.dataset}${flagsFor(spec, training.mapping)}`,
  ];
}

/** Says where a preference row's question is. A row without a prompt column has it at the start of the chosen chat. */
function promptsOf({ columns }: DpoSpec, dataset: Dataset): RowMapping {
  return { columns: columns && { input: columns.input ?? findColumn("prompt", dataset.columns) ?? columns.chosen } };
}

function flagsFor(own: RowMapping, other: RowMapping): string {
  const flags = { input: own.columns?.input, target: own.columns?.target, "against-input": other.columns?.input };
  return Object.entries(flags)
    .map(([flag, column]) =>
      column === undefined ? "" : ` --${flag} ${/^\w+$/.test(column) ? column : JSON.stringify(column)}`,
    )
    .join("");
}
