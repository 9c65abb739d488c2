import { z } from "zod";
import type { Message, Tool } from "../../chat/message.ts";
import { getOrCreate } from "../../collections.ts";
import { hasCode, TunesmithError } from "../../errors.ts";
import type { ModelProfile } from "../model-profile.ts";
import type { ChatFormat, QuoteControlTokens } from "./chat-format.ts";
import { FormatRenderer } from "./format-renderer.ts";
import { deepseekV3 } from "./formats/deepseek-v3.ts";
import { gptOss } from "./formats/gpt-oss.ts";
import { kimiK2 } from "./formats/kimi-k2.ts";
import { llama3 } from "./formats/llama3.ts";
import { qwen3 } from "./formats/qwen3.ts";
import { ChatTemplateRenderer } from "./jinja/chat-template-renderer.ts";
import { today } from "./prompt-date.ts";
import type { Renderer } from "./renderer.ts";
import { UnsupportedChatError } from "./renderer.ts";
import { roleColon } from "./role-colon.ts";

type RendererFactory = (model: ModelProfile, date: string) => Renderer;

function fromFormat(
  format: (quote: QuoteControlTokens, date: string, model: ModelProfile) => ChatFormat,
): RendererFactory {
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
} satisfies Record<string, RendererFactory>;

export type RendererName = keyof typeof RENDERERS;
export const rendererNameSchema = z.enum(Object.keys(RENDERERS) as RendererName[]);

/**
 * Creates a renderer, or throws `unsupported_model` if the model lacks what the renderer needs. This compiles
 * templates, so cache the result. `date`, as YYYY-MM-DD, is used by prompts that include the date.
 */
export function createRenderer(name: RendererName, model: ModelProfile, date = today()): Renderer {
  const made = new Map<RendererName, Renderer>();
  const rendererOf = (wanted: RendererName): Renderer => {
    const create: RendererFactory = RENDERERS[wanted];
    return getOrCreate(made, wanted, () => create(model, date));
  };

  /** Runs `work`. If the format cannot express the chat, the error suggests a renderer that was tried and can. */
  function write<T>(usesTools: boolean, work: (renderer: Renderer) => T): T {
    try {
      return work(rendererOf(name));
    } catch (error) {
      if (!(error instanceof UnsupportedChatError)) throw error;
      const able = alternativesTo(name, model, usesTools).find((other) => {
        try {
          work(rendererOf(other));
          return true;
        } catch (refusal) {
          if (refusal instanceof UnsupportedChatError || hasCode(refusal, "unsupported_model")) return false;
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

/** The renderers to suggest instead, closest to the model's own format first. The last one can render every chat. */
function alternativesTo(name: RendererName, { chatTemplate }: ModelProfile, usesTools: boolean): RendererName[] {
  if (name.startsWith("qwen3")) return ["qwen3", "role_colon"];
  if (name.startsWith("deepseekv3")) return ["deepseekv3_thinking", "role_colon"];
  const template = chatTemplate?.default ?? "";
  // Qwen's format is ChatML with tools, but it writes no BOS, so it fits only templates that write none.
  const isChatMl = template.includes("<|im_start|>") && !/bos_token|<\|im_sep\|>/.test(template);
  // chat_template cannot parse tool calls in replies, so it is not suggested for a chat with tools.
  const own: RendererName[] = usesTools ? [] : ["chat_template"];
  return [...own, ...(isChatMl ? (["qwen3_instruct"] as const) : []), "role_colon"];
}
