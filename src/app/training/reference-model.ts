import type { Datum } from "../../domain/training/datum.ts";
import type { ResolvedSpec, TrainingSpec } from "../../domain/training/training-spec.ts";
import type { PassResult } from "../../ports/trainer.ts";
import type { LoadedModel } from "../models/models.ts";
import type { RunContext } from "../runs/run-context.ts";
import { startingWeights } from "./training-loop.ts";

/** The weights that a run started from. They stay the same however often it is resumed. */
export interface ReferenceModel {
  /** For each datum, the logprob of each target. Meaningful only where the datum's weight is not zero. */
  logprobs(data: readonly Datum[]): Promise<PassResult["logprobs"]>;
  close(): Promise<void>;
}

/**
 * A second trainer that never takes a step, and not a sampler: a server may sample with other kernels than it trains
 * with, and the difference would be taken for something that the policy has learned.
 */
export async function openReference(
  spec: ResolvedSpec<TrainingSpec>,
  model: LoadedModel,
  run: RunContext,
): Promise<ReferenceModel> {
  const request = { owner: run.id, model: model.pinned.base, start: startingWeights(spec, model) };
  const frozen = await model.backend.openTrainer(request, run.fetching);
  return {
    logprobs: async (data) => (await frozen.forward(data, { signal: run.signal })).logprobs,
    close: () => frozen.close(),
  };
}
