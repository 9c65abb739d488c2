import { z } from "zod";
import type { Dataset } from "../../domain/data/datasets/dataset.ts";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import { dpoSpecSchema } from "../../domain/training/dpo-spec.ts";
import { distillSpecSchema } from "../../domain/training/rl/distill-spec.ts";
import { grpoSpecSchema } from "../../domain/training/rl/grpo-spec.ts";
import type { Resolved } from "../../domain/training/training-spec.ts";
import { sftSpecSchema } from "../../domain/training/training-spec.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import { Examples } from "./examples.ts";
import { Pairs } from "./pairs.ts";
import { Problems } from "./rl/problems.ts";
import type { RowReader } from "./training-rows.ts";
import { planBatches, trainingRows } from "./training-rows.ts";

export const anyTrainingSpecSchema = z.discriminatedUnion("kind", [
  sftSpecSchema,
  dpoSpecSchema,
  grpoSpecSchema,
  distillSpecSchema,
]);

type AnyTrainingSpec = z.infer<typeof anyTrainingSpecSchema>;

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
  for (const { step, rows } of planBatches(train.ids, spec as Resolved<AnyTrainingSpec>).from(0)) {
    if (step >= steps) break;
    for (const id of rows) trained.add(id);
  }
  return [...trained];
}
