import { isRecord } from "../../collections.ts";
import type { DatasetOrigin } from "../../data/datasets/dataset.ts";
import { isChatOnly, type PinnedModels } from "../../models/pinned-model.ts";
import { runOfCheckpoint } from "../../runs/checkpoint.ts";
import type { Run } from "../../runs/run.ts";
import { analysesIn } from "../../runs/uses.ts";

/**
 * The runs and datasets that a stored item refers to and cannot do without. An item can only depend on older ones, so
 * everything can be deleted, newest first.
 */
export interface StoredDependencies {
  readonly runs: readonly string[];
  /** Dataset versions, as `name@version`. */
  readonly datasets: readonly string[];
}

export function dependenciesOfRun(spec: Run["spec"], models: PinnedModels): StoredDependencies {
  const trainers = Object.entries(models).map(([name, model]) =>
    isChatOnly(model) || model.samplerPath === undefined ? undefined : runOfCheckpoint(model.checkpoint ?? name),
  );
  const tuners = Object.values(models).map(({ tuned }) => tuned?.run);
  const runs = [spec.extends, spec.replies_from, ...analysesIn(spec), ...trainers, ...tuners];
  return { runs: runs.filter((id) => typeof id === "string"), datasets: datasetsIn(spec) };
}

export function dependenciesOfDataset(origin: DatasetOrigin): StoredDependencies {
  if (origin.type === "tune") return { runs: [origin.run], datasets: [origin.source] };
  return {
    runs: origin.type === "pipeline" ? [origin.run] : [],
    datasets: origin.type === "derived" ? origin.sources.map(({ dataset }) => dataset) : [],
  };
}

/** Finds the datasets in a spec: its training and test data, a pipeline's source, and its solvers' and evals' data. */
function datasetsIn(part: unknown): string[] {
  if (Array.isArray(part)) return part.flatMap(datasetsIn);
  if (!isRecord(part)) return [];
  const own = [part.dataset, part.test_dataset].filter((ref) => typeof ref === "string");
  return [...own, ...datasetsIn([part.source, part.solvers, part.evals])];
}
