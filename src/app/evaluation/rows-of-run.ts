import { forChats } from "../../domain/data/datasets/examples.ts";
import type { LoadedChatFormat } from "../../domain/models/model-format.ts";
import type { StoredSpec, TrainingRun } from "../../domain/runs/run.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import { DpoRowReader } from "../training/dpo.ts";
import { ProblemRowReader } from "../training/rl/on-policy.ts";
import { SftRowReader } from "../training/sft.ts";
import { type RowReader, type TrainingRows, trainingRows } from "../training/training-rows.ts";

/** Finds again the rows that a run of any kind trained on and held out. The run must not be on raw text. */
export function rowsOfRun(
  spec: StoredSpec<TrainingRun["kind"]>,
  format: LoadedChatFormat,
  datasets: Datasets,
  signal?: AbortSignal,
): Promise<Pick<TrainingRows<RowReader>, "train" | "test">> {
  if (spec.kind === "sft") return trainingRows(SftRowReader, forChats(spec), format, datasets, signal);
  if (spec.kind === "dpo") return trainingRows(DpoRowReader, spec, format, datasets, signal);
  return trainingRows(ProblemRowReader, spec, format, datasets, signal);
}
