import type { AdapterShape } from "../../domain/training/adapter-shape.ts";
import { thawedByPhase } from "../../domain/training/phases.ts";
import { learningRateAt } from "../../domain/training/schedule.ts";
import type { Resolved, TrainingSpec } from "../../domain/training/training-spec.ts";
import { specError } from "../../domain/validation.ts";
import type { LoraSettings, TrainerRequest } from "../../ports/backend.ts";
import type { AdamParams } from "../../ports/trainer.ts";
import type { LoadedModel } from "../models/models.ts";

export function loraOf(spec: TrainingSpec & AdapterShape): LoraSettings {
  const { lora_rank: rank, lora_alpha: alpha, seed, train_attention: trainAttention, train_mlp: trainMlp } = spec;
  return { rank, alpha, seed, trainAttention, trainMlp, trainUnembed: spec.train_unembed };
}

/** The adapters that each phase thaws, if there are phases. Refuses those that cannot be followed. */
export async function phaseAdapters(
  spec: TrainingSpec & AdapterShape,
  { backend, pinned }: LoadedModel,
): Promise<string[][] | undefined> {
  if (!spec.phases) return undefined;
  if (!backend.adapterNames) {
    throw specError("phases", `the back end "${pinned.provider}" cannot freeze adapters. Use backend: local.`);
  }
  return thawedByPhase(spec.phases, await backend.adapterNames(pinned.base, loraOf(spec)));
}

/** One schedule spans the run, and scales the peak rate of each phase so far. The betas and epsilon are the cookbook's. */
export function adamAt(
  step: number,
  totalSteps: number,
  spec: Resolved<TrainingSpec>,
  thawed: readonly (readonly string[])[] | undefined,
): AdamParams {
  const schedule = { name: spec.lr_schedule, totalSteps, warmupSteps: spec.warmup_steps };
  const rate = (peakRate = spec.learning_rate): number => learningRateAt(step, { ...schedule, peakRate });
  const groups = thawed?.map((adapters, i) => ({ adapters, learningRate: rate(spec.phases?.[i]?.learning_rate) }));
  return {
    learningRate: groups?.at(-1)?.learningRate ?? rate(),
    beta1: 0.9,
    beta2: 0.95,
    eps: 1e-8,
    weightDecay: spec.weight_decay,
    gradClipNorm: spec.grad_clip_norm,
    ...(groups && { groups }),
  };
}

/** A fresh adapter, or a checkpoint's without its optimizer, whose moments belong to another objective. */
export function startingWeights(spec: Resolved<TrainingSpec>, { pinned }: LoadedModel): TrainerRequest["start"] {
  if (pinned.statePath) return { statePath: pinned.statePath, optimizer: false };
  return { lora: loraOf(spec) };
}
