import { hostedModel } from "../hosted-models.ts";
import type { ModelProfile } from "../model-profile.ts";
import type { RendererName } from "./renderers.ts";

/**
 * Model families, recognised by the text of their chat template, because a folder can have any name and a fine-tune can
 * change the format. `types` excludes other architectures that borrowed the template, and `lacks` excludes related
 * models with another tool syntax.
 */
const FAMILIES: readonly { renderer: RendererName; types: RegExp; has: string[]; lacks?: string }[] = [
  { renderer: "llama3_1", types: /^llama$/, has: ["<|start_header_id|>", "<|eot_id|>", "Environment: ipython"] },
  { renderer: "llama3", types: /^llama$/, has: ["<|start_header_id|>", "<|eot_id|>"] },
  { renderer: "qwen3", types: /^qwen3(_moe)?$/, has: ["<|im_start|>", "enable_thinking"], lacks: "<function=" },
  { renderer: "deepseekv3", types: /^deepseek_v3$/, has: ["<｜tool▁calls▁begin｜>", "thinking"] },
  { renderer: "kimi_k26", types: /^kimi_k2[56]$/, has: ["<|im_middle|>", "tools_ts_str"] },
  { renderer: "kimi_k2", types: /^(kimi_k2|deepseek_v3)$/, has: ["<|im_middle|>", "<think>"] },
  { renderer: "gpt_oss_medium_reasoning", types: /^gpt_oss$/, has: ["<|start|>", "<|channel|>"] },
];

/** Chooses a model's renderer. `source`, the Hub id or folder, is needed because some models differ only in name. */
export function defaultRendererName(model: ModelProfile, source = ""): RendererName {
  const template = model.chatTemplate?.default;
  const name = source.split(/[\\/]/).at(-1) ?? "";
  if (!template && isGptOss(model)) return "gpt_oss_no_sysprompt";
  const hosted = hostedModel(source)?.renderer;
  // Such a model may ship its format only as Python code, and must not be taken for a base model.
  if (!template && hosted) return hosted;
  if (!template && isKimiK3(model) && !/-base\b/i.test(name)) return "kimi_k31_pro_max_reasoning";
  if (!template || isQwenBase(model) || /^(deepseek|kimi|qwen).*-base\b/i.test(name)) return "role_colon";
  if (/^qwen3-[^-]+(-a\d+b)?-instruct/i.test(name)) return "qwen3_instruct";
  const family = FAMILIES.find(
    ({ types, has, lacks }) =>
      (model.modelType === undefined || types.test(model.modelType)) &&
      has.every((text) => template.includes(text)) &&
      !(lacks && template.includes(lacks)),
  );
  return family?.renderer ?? hosted ?? "chat_template";
}

/** Whether the model is gpt-oss, which has no base version and so is a chat model even without a template. */
function isGptOss({ modelType = "gpt_oss", tokenizer }: ModelProfile): boolean {
  return modelType === "gpt_oss" && tokenizer.controlTokens.has("<|channel|>");
}

function isKimiK3({ tokenizer }: ModelProfile): boolean {
  return ["<|open|>", "<|end_of_msg|>"].every((marker) => tokenizer.controlTokens.has(marker));
}

/** Whether this is a Qwen base model. Those ship a chat template, but `<|im_end|>` is not among their EOS tokens. */
function isQwenBase({ modelType, tokenizer, eosIds }: ModelProfile): boolean {
  const endOfTurn = tokenizer.controlTokens.get("<|im_end|>");
  return /^qwen/.test(modelType ?? "") && endOfTurn !== undefined && !eosIds.includes(endOfTurn);
}
