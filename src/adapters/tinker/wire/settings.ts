import type { LoraSettings } from "../../../ports/backend.ts";
import type { AdamParams } from "../../../ports/trainer.ts";
import type { ParsedRequest } from "./messages.ts";

type WireLoraConfig = ParsedRequest<"create_model">["lora_config"];
type WireAdamParams = ParsedRequest<"optim_step">["adam_params"];

/** The protocol has no field for LoRA's alpha: every server uses this one. */
export const LORA_ALPHA = 32;

/** The metric of `optim_step` that holds the gradient's norm before clipping. */
export const GRAD_NORM_METRIC = "unclipped_grad_l2:mean";

export function loraConfigOf({ rank, seed, trainAttention, trainMlp, trainUnembed }: LoraSettings): WireLoraConfig {
  return { rank, seed, train_attn: trainAttention, train_mlp: trainMlp, train_unembed: trainUnembed };
}

export function loraFrom(config: WireLoraConfig, defaultSeed: number): LoraSettings {
  const { rank, seed, train_attn: trainAttention, train_mlp: trainMlp, train_unembed: trainUnembed } = config;
  return { rank, alpha: LORA_ALPHA, seed: seed ?? defaultSeed, trainAttention, trainMlp, trainUnembed };
}

export function adamParamsOf({
  learningRate,
  weightDecay,
  gradClipNorm,
  beta1,
  beta2,
  eps,
}: AdamParams): WireAdamParams {
  return { learning_rate: learningRate, beta1, beta2, eps, weight_decay: weightDecay, grad_clip_norm: gradClipNorm };
}

export function adamFrom({
  learning_rate,
  weight_decay,
  grad_clip_norm,
  beta1,
  beta2,
  eps,
}: WireAdamParams): AdamParams {
  return { learningRate: learning_rate, beta1, beta2, eps, weightDecay: weight_decay, gradClipNorm: grad_clip_norm };
}
