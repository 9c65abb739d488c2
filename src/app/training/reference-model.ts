import type { Datum } from "../../domain/training/datum.ts";
import type { ResolvedSpec, TrainingSpec } from "../../domain/training/training-spec.ts";
import type { ForwardPassResult } from "../../ports/trainer.ts";
import type { LoadedModel } from "../models/models.ts";
import type { RunContext } from "../runs/run-context.ts";
import { startingWeights } from "./training-loop.ts";

/** A frozen copy of the weights that a run started from. It stays the same however often the run is resumed. */
export interface ReferenceModel {
  /** For each datum, the logprob of each target. Meaningful only where the datum's weight is not zero. */
  logprobs(data: readonly Datum[]): Promise<ForwardPassResult["logprobs"]>;
  close(): Promise<void>;
}

/**
 * Opens the reference model as a second trainer that never takes a step. A sampler would not do: a server may use
 * different kernels for sampling and training, and the difference would look like something the policy had learned.
 */
export async function openReference(
  spec: ResolvedSpec<TrainingSpec>,
  model: LoadedModel,
  run: RunContext,
): Promise<ReferenceModel> {
  const request = { owner: run.id, model: model.pinned.base, start: startingWeights(spec, model), frozen: true };
  const frozen = await model.backend.openTrainer(request, run.fetching);
  return {
    logprobs: async (data) => (await frozen.forward(data, { signal: run.signal })).logprobs,
    close: () => frozen.close(),
  };
}
