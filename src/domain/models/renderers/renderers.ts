import { z } from "zod";
import type { Message, Tool } from "../../chat/message.ts";
import { remember } from "../../collections.ts";
import { hasCode, TunesmithError } from "../../errors.ts";
import type { ModelProfile } from "../model-profile.ts";
import type { ChatFormat, Quote } from "./chat-format.ts";
import { ChatTemplateRenderer } from "./chat-template.ts";
import { FormatRenderer } from "./format-renderer.ts";
import { deepseekV3 } from "./formats/deepseek-v3.ts";
import { gptOss } from "./formats/gpt-oss.ts";
import { kimiK2 } from "./formats/kimi-k2.ts";
import { llama3 } from "./formats/llama3.ts";
import { qwen3 } from "./formats/qwen3.ts";
import { today } from "./prompt-date.ts";
import type { Renderer } from "./renderer.ts";
import { roleColon } from "./role-colon.ts";
import { UnwritableChat } from "./unwritable.ts";

type Factory = (model: ModelProfile, date: string) => Renderer;

function fromFormat(format: (quote: Quote, date: string, model: ModelProfile) => ChatFormat): Factory {
  return (model, date) =>
    new FormatRenderer(
      format((typed) => model.tokenizer.quote(typed), date, model),
      model.tokenizer,
    );
}

const RENDERERS = {
  chat_template: (model, date) => new ChatTemplateRenderer(model, date),
  role_colon: roleColon,
  llama3: fromFormat((...args) => llama3("3", ...args)),
  llama3_1: fromFormat((...args) => llama3("3.1", ...args)),
  qwen3: fromFormat((quote) => qwen3("thinking", quote)),
  qwen3_disable_thinking: fromFormat((quote) => qwen3("disable_thinking", quote)),
  qwen3_instruct: fromFormat((quote) => qwen3("instruct", quote)),
  deepseekv3: fromFormat((quote) => deepseekV3("plain", quote)),
  deepseekv3_disable_thinking: fromFormat((quote) => deepseekV3("plain", quote)),
  deepseekv3_thinking: fromFormat((quote) => deepseekV3("thinking", quote)),
  kimi_k2: fromFormat(kimiK2),
  gpt_oss_no_sysprompt: fromFormat((quote, date) => gptOss(undefined, quote, date)),
  gpt_oss_low_reasoning: fromFormat((quote, date) => gptOss("low", quote, date)),
  gpt_oss_medium_reasoning: fromFormat((quote, date) => gptOss("medium", quote, date)),
  gpt_oss_high_reasoning: fromFormat((quote, date) => gptOss("high", quote, date)),
} satisfies Record<string, Factory>;

export type RendererName = keyof typeof RENDERERS;
export const rendererNameSchema = z.enum(Object.keys(RENDERERS) as RendererName[]);

/**
 * A family is known by its template, since a folder can have any name and a fine-tune can change the format.
 * `types` keeps out other architectures that borrowed a template, and `lacks` the relatives with another tool syntax.
 */
const FAMILIES: readonly { renderer: RendererName; types: RegExp; has: string[]; lacks?: string }[] = [
  { renderer: "llama3_1", types: /^llama$/, has: ["<|start_header_id|>", "<|eot_id|>", "Environment: ipython"] },
  { renderer: "llama3", types: /^llama$/, has: ["<|start_header_id|>", "<|eot_id|>"] },
  { renderer: "qwen3", types: /^qwen3(_moe)?$/, has: ["<|im_start|>", "enable_thinking"], lacks: "<function=" },
  { renderer: "deepseekv3", types: /^deepseek_v3$/, has: ["<｜tool▁calls▁begin｜>", "thinking"] },
  { renderer: "kimi_k2", types: /^(kimi_k2|deepseek_v3)$/, has: ["<|im_middle|>", "<think>"] },
  { renderer: "gpt_oss_medium_reasoning", types: /^gpt_oss$/, has: ["<|start|>", "<|channel|>"] },
];

/** `source` is the model's Hub id or folder. Some models differ from their relatives only in name. */
export function defaultRendererName(model: ModelProfile, source = ""): RendererName {
  const template = model.chatTemplate?.default;
  const name = source.split(/[\\/]/).at(-1) ?? "";
  if (!template && isGptOss(model)) return "gpt_oss_no_sysprompt";
  if (!template || isQwenBase(model) || /^(deepseek|kimi|qwen).*-base\b/i.test(name)) return "role_colon";
  if (/^qwen3-[^-]+(-a\d+b)?-instruct/i.test(name)) return "qwen3_instruct";
  const family = FAMILIES.find(
    ({ types, has, lacks }) =>
      (model.modelType === undefined || types.test(model.modelType)) &&
      has.every((text) => template.includes(text)) &&
      !(lacks && template.includes(lacks)),
  );
  return family?.renderer ?? "chat_template";
}

/** It has no base model, so even without its template it is a chat model. */
function isGptOss({ modelType = "gpt_oss", tokenizer }: ModelProfile): boolean {
  return modelType === "gpt_oss" && tokenizer.controlTokens.has("<|channel|>");
}

/** Qwen's base models ship the chat template, but they do not end generation at its end of turn. */
function isQwenBase({ modelType, tokenizer, eosIds }: ModelProfile): boolean {
  const endOfTurn = tokenizer.controlTokens.get("<|im_end|>");
  return /^qwen/.test(modelType ?? "") && endOfTurn !== undefined && !eosIds.includes(endOfTurn);
}

/**
 * Throws `unsupported_model` if the model lacks what the renderer needs. Compiles templates, so keep the result.
 * `date`, as YYYY-MM-DD, is what a prompt that states the date says.
 */
export function createRenderer(name: RendererName, model: ModelProfile, date = today()): Renderer {
  const made = new Map<RendererName, Renderer>();
  const rendererOf = (wanted: RendererName): Renderer => {
    const create: Factory = RENDERERS[wanted];
    return remember(made, wanted, () => create(model, date));
  };

  /** A refusal names a renderer only once that one has written the same chat. */
  function write<T>(usesTools: boolean, work: (renderer: Renderer) => T): T {
    try {
      return work(rendererOf(name));
    } catch (error) {
      if (!(error instanceof UnwritableChat)) throw error;
      const able = alternativesTo(name, model, usesTools).find((other) => {
        try {
          work(rendererOf(other));
          return true;
        } catch (refusal) {
          if (refusal instanceof UnwritableChat || hasCode(refusal, "unsupported_model")) return false;
          throw refusal;
        }
      });
      throw new TunesmithError("invalid_data", `${error.message} Use renderer: ${able}, which writes this chat.`, {
        cause: error,
      });
    }
  }

  const renderer = rendererOf(name);
  return {
    stop: renderer.stop,
    supervisedExample: (messages, trainOn, tools) =>
      write(hasTools(messages, tools), (each) => each.supervisedExample(messages, trainOn, tools)),
    generationPrompt: (messages, tools) =>
      write(hasTools(messages, tools), (each) => each.generationPrompt(messages, tools)),
    parseReply: (tokens) => renderer.parseReply(tokens),
  };
}

function hasTools(messages: readonly Message[], tools: readonly Tool[] = []): boolean {
  return tools.length > 0 || messages.some((message) => message.tool_calls?.length);
}

/** The nearest to what the model has learnt comes first. The last one writes every chat. */
function alternativesTo(name: RendererName, { chatTemplate }: ModelProfile, usesTools: boolean): RendererName[] {
  if (name.startsWith("qwen3")) return ["qwen3", "role_colon"];
  if (name.startsWith("deepseekv3")) return ["deepseekv3_thinking", "role_colon"];
  const template = chatTemplate?.default ?? "";
  // Qwen's format is ChatML with tools, but it writes no BOS.
  const isChatMl = template.includes("<|im_start|>") && !/bos_token|<\|im_sep\|>/.test(template);
  // chat_template does not read calls back.
  const own: RendererName[] = usesTools ? [] : ["chat_template"];
  return [...own, ...(isChatMl ? (["qwen3_instruct"] as const) : []), "role_colon"];
}
