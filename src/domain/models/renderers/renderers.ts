import { z } from "zod";
import { getOrCreate } from "../../collections.ts";
import { hasCode, TunesmithError } from "../../errors.ts";
import type { ModelProfile } from "../model-profile.ts";
import type { ChatFormat, QuoteControlTokens } from "./chat-format.ts";
import { FormatRenderer } from "./format-renderer.ts";
import { deepseekV3 } from "./formats/deepseek-v3.ts";
import { gptOss } from "./formats/gpt-oss.ts";
import { kimiK2 } from "./formats/kimi-k2.ts";
import { kimiK3 } from "./formats/kimi-k3.ts";
import { llama3 } from "./formats/llama3.ts";
import { qwen3 } from "./formats/qwen3.ts";
import { ChatTemplateRenderer } from "./jinja/chat-template-renderer.ts";
import {
  isTemplateRenderer,
  TEMPLATE_RENDERERS,
  type TemplateRendererName,
  templateVariables,
} from "./jinja/template-switches.ts";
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

/** The renderers that do not run the model's template. */
const RENDERERS = {
  role_colon: roleColon,
  llama3: fromFormat((...args) => llama3("3", ...args)),
  llama3_1: fromFormat((...args) => llama3("3.1", ...args)),
  qwen3: fromFormat((quote) => qwen3("thinking", quote)),
  qwen3_disable_thinking: fromFormat((quote) => qwen3("disable_thinking", quote)),
  qwen3_instruct: fromFormat((quote) => qwen3("instruct", quote)),
  deepseekv3: fromFormat((quote) => deepseekV3("plain", quote)),
  deepseekv3_disable_thinking: fromFormat((quote) => deepseekV3("plain", quote)),
  deepseekv3_thinking: fromFormat((quote) => deepseekV3("thinking", quote)),
  kimi_k2: fromFormat((quote) => kimiK2("k2", quote)),
  kimi_k25: fromFormat((quote) => kimiK2("thinking", quote)),
  kimi_k25_disable_thinking: fromFormat((quote) => kimiK2("disable_thinking", quote)),
  kimi_k26: fromFormat((quote) => kimiK2("thinking", quote)),
  kimi_k26_disable_thinking: fromFormat((quote) => kimiK2("disable_thinking", quote)),
  kimi_k26_preserve_thinking: fromFormat((quote) => kimiK2("preserve_thinking", quote)),
  kimi_k31_pro_max_reasoning: fromFormat((quote) => kimiK3({ effort: "max" }, quote)),
  kimi_k31_pro_high_reasoning: fromFormat((quote) => kimiK3({ effort: "high" }, quote)),
  kimi_k31_pro_low_reasoning: fromFormat((quote) => kimiK3({ effort: "low" }, quote)),
  kimi_k31_pro_no_reasoning_effort: fromFormat((quote) => kimiK3({}, quote)),
  kimi_k31_pro_disable_thinking: fromFormat((quote) => kimiK3({ thinks: false }, quote)),
  gpt_oss_no_sysprompt: fromFormat((quote, date) => gptOss(undefined, quote, date)),
  gpt_oss_low_reasoning: fromFormat((quote, date) => gptOss("low", quote, date)),
  gpt_oss_medium_reasoning: fromFormat((quote, date) => gptOss("medium", quote, date)),
  gpt_oss_high_reasoning: fromFormat((quote, date) => gptOss("high", quote, date)),
} satisfies Record<string, RendererFactory>;

export type RendererName = keyof typeof RENDERERS | TemplateRendererName;
export const rendererNameSchema = z.enum([...TEMPLATE_RENDERERS, ...Object.keys(RENDERERS)] as RendererName[]);

/**
 * Creates a renderer, or throws `unsupported_model` if the model lacks what the renderer needs. This compiles
 * templates, so cache the result. `date`, as YYYY-MM-DD, is used by prompts that include the date.
 */
export function createRenderer(name: RendererName, model: ModelProfile, date = today()): Renderer {
  const made = new Map<RendererName, Renderer>();
  const rendererOf = (wanted: RendererName): Renderer =>
    getOrCreate(made, wanted, () =>
      isTemplateRenderer(wanted)
        ? new ChatTemplateRenderer(model, date, templateVariables(wanted, model))
        : RENDERERS[wanted](model, date),
    );

  /** Runs `work`. If the format cannot express the chat, the error suggests a renderer that was tried and can. */
  function write<T>(work: (renderer: Renderer) => T): T {
    try {
      return work(rendererOf(name));
    } catch (error) {
      if (!(error instanceof UnsupportedChatError)) throw error;
      const able = alternativesTo(name, model).find((other) => {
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
    thinkTags: renderer.thinkTags,
    markers: renderer.markers,
    supervisedExample: (messages, trainOn, tools) => write((each) => each.supervisedExample(messages, trainOn, tools)),
    generationPrompt: (messages, tools) => write((each) => each.generationPrompt(messages, tools)),
    parseReply: (tokens, tools) => renderer.parseReply(tokens, tools),
  };
}

/** For each family of renderers with a format of their own, the one that can write reasoning. */
const THINKING_RENDERERS: readonly (readonly [family: RegExp, thinking: RendererName])[] = [
  [/^qwen3(?!_\d)/, "qwen3"],
  [/^deepseekv3/, "deepseekv3_thinking"],
  [/^kimi_k2[56]/, "kimi_k26"],
  [/^kimi_k31/, "kimi_k31_pro_max_reasoning"],
];

/** The renderers to suggest instead, closest to the model's own format first. The last one can render every chat. */
function alternativesTo(name: RendererName, { chatTemplate }: ModelProfile): RendererName[] {
  const thinking = THINKING_RENDERERS.find(([family]) => family.test(name))?.[1];
  if (thinking) return [thinking, "role_colon"];
  const template = chatTemplate?.default ?? "";
  // Qwen's format is ChatML with tools, but it writes no BOS, so it fits only templates that write none.
  const isChatMl = template.includes("<|im_start|>") && !/bos_token|<\|im_sep\|>/.test(template);
  return ["chat_template", "chat_template_thinking", ...(isChatMl ? (["qwen3_instruct"] as const) : []), "role_colon"];
}
