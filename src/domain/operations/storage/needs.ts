import { isRecord } from "../../collections.ts";
import type { DatasetOrigin } from "../../data/datasets/dataset.ts";
import { isChatOnly, type PinnedModels } from "../../models/pinned-model.ts";
import { runOfCheckpoint } from "../../runs/checkpoint.ts";
import type { Run } from "../../runs/run.ts";
import { analysesIn } from "../../runs/uses.ts";

/**
 * What a stored thing points at, and would be broken without. It can only need what is older than itself, so
 * everything can be deleted, newest first.
 */
export interface Needs {
  readonly runs: readonly string[];
  /** As `name@version`. */
  readonly datasets: readonly string[];
}

export function needsOfRun(spec: Run["spec"], models: PinnedModels): Needs {
  const trainers = Object.entries(models).map(([name, model]) =>
    isChatOnly(model) || model.samplerPath === undefined ? undefined : runOfCheckpoint(model.checkpoint ?? name),
  );
  const runs = [spec.extends, spec.replies_from, ...analysesIn(spec), ...trainers];
  return { runs: runs.filter((id) => typeof id === "string"), datasets: datasetsIn(spec) };
}

export function needsOfDataset(origin: DatasetOrigin): Needs {
  return {
    runs: origin.type === "pipeline" ? [origin.run] : [],
    datasets: origin.type === "derived" ? origin.sources.map(({ dataset }) => dataset) : [],
  };
}

/** Its own and its held-out rows, a pipeline's source, a solver's examples, and the same again for each eval of its checkpoints. */
function datasetsIn(part: unknown): string[] {
  if (Array.isArray(part)) return part.flatMap(datasetsIn);
  if (!isRecord(part)) return [];
  const own = [part.dataset, part.test_dataset].filter((ref) => typeof ref === "string");
  return [...own, ...datasetsIn([part.source, part.solvers, part.evals])];
}
