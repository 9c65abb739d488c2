import type { RendererName } from "./renderers/renderers.ts";

/** tinker-cookbook's LoRA learning rate for Qwen3-8B, of which the other models' rates are multiples. */
const REFERENCE_RATE = 7.5e-4;

/**
 * The models that Tinker hosts, with their default renderers and learning rate multipliers, as of tinker-cookbook 0.8.1.
 * For gpt-oss, the cookbook leaves out the system message that the model's template writes, and we do not.
 */
export const HOSTED_MODELS: Readonly<Record<string, readonly [renderer: RendererName, multiplier: number]>> = {
  "Qwen/Qwen3-8B": ["qwen3", 1.0],
  "Qwen/Qwen3.5-35B-A3B-Base": ["role_colon", 0.47],
  "Qwen/Qwen3.5-397B-A17B": ["qwen3_5", 0.7],
  "Qwen/Qwen3.5-4B": ["qwen3_5", 0.45],
  "Qwen/Qwen3.5-9B": ["qwen3_5", 0.55],
  "Qwen/Qwen3.5-9B-Base": ["role_colon", 0.53],
  "Qwen/Qwen3.6-35B-A3B": ["qwen3_5", 0.5],
  "Qwen/Qwen3.8-27B": ["qwen3_8_xhigh_reasoning", 0.57],
  "Qwen/Qwen4-35B-A3B": ["qwen4_high_reasoning", 0.73],
  "deepseek-ai/DeepSeek-V4.1-Flash": ["deepseekv4_1", 0.9],
  "deepseek-ai/DeepSeek-V4.1-Flash-1017": ["deepseekv4_1", 0.9],
  "moonshotai/Kimi-K2.6": ["kimi_k26", 0.68],
  "moonshotai/Kimi-K3.1-Pro": ["kimi_k31_pro_max_reasoning", 0.44],
  "nvidia/NVIDIA-Nemotron-3-Super-120B-A12B-BF16": ["nemotron3", 0.92],
  "nvidia/NVIDIA-Nemotron-3-Ultra-550B-A55B-BF16": ["nemotron3_ultra", 0.79],
  "nvidia/NVIDIA-Nemotron-3.5-Lightning-30B-A3B-BF16": ["nemotron3_ultra", 0.92],
  "nvidia/NVIDIA-Nemotron-3.5-Super-VL-120B-A12B-BF16": ["nemotron3_ultra", 0.68],
  "openai/gpt-oss-120b": ["gpt_oss_medium_reasoning", 0.58],
  "openai/gpt-oss-20b": ["gpt_oss_medium_reasoning", 0.66],
  "thinkingmachines/Inkling": ["tml_v0", 1.1],
  "thinkingmachines/Inkling-2-Mini": ["tml_v0", 0.72],
  "thinkingmachines/Inkling-2-Small": ["tml_v0", 0.57],
  "thinkingmachines/Inkling-Small": ["tml_v0", 1.7],
  "zai-org/GLM-5.3": ["glm5_3_max_reasoning", 0.46],
  "zai-org/GLM-5.3-Flash": ["glm5_3_max_reasoning", 0.77],
};

/** Looks a model up by its Hub id, which may have a suffix such as `:peft:262144`. */
export function hostedModel(source: string): { renderer: RendererName; learningRate: number } | undefined {
  const [id = ""] = source.split(":");
  const entry = Object.hasOwn(HOSTED_MODELS, id) ? HOSTED_MODELS[id] : undefined;
  return entry && { renderer: entry[0], learningRate: Number((REFERENCE_RATE * entry[1]).toPrecision(6)) };
}
