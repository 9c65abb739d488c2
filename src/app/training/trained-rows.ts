import type { Dataset } from "../../domain/data/datasets/dataset.ts";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import type { StoredSpec, TrainingRun } from "../../domain/runs/run.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import { Examples } from "./examples.ts";
import { Pairs } from "./pairs.ts";
import { Problems } from "./rl/problems.ts";
import { planBatches, type RowReader, trainingRows } from "./training-rows.ts";

type AnyTrainingSpec = StoredSpec<TrainingRun["kind"]>;

/** The ids of the rows that a run of any kind trained on in its first `steps` steps. */
export async function trainedRows(
  spec: AnyTrainingSpec,
  steps: number,
  format: LoadedChatFormat,
  datasets: Datasets,
): Promise<number[]> {
  const open = (each: AnyTrainingSpec, dataset: Dataset): RowReader => {
    if (each.kind === "sft") return new Examples(each, format, dataset, datasets);
    if (each.kind === "dpo") return new Pairs(each, format, dataset, datasets);
    return new Problems(each, format, dataset, datasets);
  };
  const { train } = await trainingRows(spec, datasets, open);
  const trained = new Set<number>();
  for (const { step, rows } of planBatches(train.ids, spec).from(0)) {
    if (step >= steps) break;
    for (const id of rows) trained.add(id);
  }
  return [...trained];
}
