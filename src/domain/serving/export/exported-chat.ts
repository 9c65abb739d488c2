import type { Tokens } from "../../chat/tokens.ts";
import type { ModelChatFormat } from "../../models/model-format.ts";
import type { ModelProfile } from "../../models/model-profile.ts";
import { defaultRendererName } from "../../models/renderers/default-renderer.ts";
import {
  isTemplateRenderer,
  type TemplateVariables,
  templateVariables,
} from "../../models/renderers/jinja/template-switches.ts";
import { today } from "../../models/renderers/prompt-date.ts";
import type { RendererName } from "../../models/renderers/renderers.ts";
import { rendererTemplate, type SampleChat } from "./renderer-template.ts";
import { agreementWith, PLAIN_CHATS, TOOL_CHAT, tokensOfSample } from "./sample-chats.ts";
import { writePreamble } from "./template-preamble.ts";

type ChatTemplates = NonNullable<ModelProfile["chatTemplate"]>;

/** The chat template and stop tokens that let other programs prompt an exported checkpoint as it was trained. */
export interface ExportedChat {
  readonly templates: ChatTemplates;
  readonly namedTokens: ModelProfile["namedTokens"];
  readonly stopTokens: Tokens;
  readonly stopTexts: readonly string[];
  readonly tokenizerChanges?: ModelProfile["tokenizerChanges"];
  /**
   * Rules to add to tokenizer.json, as regular expressions. Present only if the exported tokenizer must be followed
   * exactly.
   */
  readonly tokenizer?: {
    /** Matches text that must be tokenized apart from the text around it. */
    readonly isolate?: string;
    /** Matches characters to remove from a text after its control tokens have been found. */
    readonly remove?: string;
  };
}

/** For each renderer, the variable that makes its model family's own chat template produce the same format. */
const TEMPLATE_VARIABLES: Partial<Record<RendererName, TemplateVariables>> = {
  qwen3_disable_thinking: { enable_thinking: false },
  deepseekv3_thinking: { thinking: true },
  kimi_k25_disable_thinking: { thinking: false },
  kimi_k26_disable_thinking: { thinking: false },
  kimi_k26_preserve_thinking: { preserve_thinking: true },
  gpt_oss_low_reasoning: { reasoning_effort: "low" },
  gpt_oss_high_reasoning: { reasoning_effort: "high" },
};

/**
 * The role_colon renderer tokenizes each role header separately. Without that, GPT-2's pre-tokenizer would split the
 * blank line before a header.
 */
const ROLE_HEADER = "(?<=\\n\\n)(?:System|User|Assistant):";
/** The Unicode noncharacters that `Tokenizer.quote` inserts so that text cannot be read as a control token. */
const QUOTE_MARKS = "[\uFDD0-\uFDEF]";

/** `date` is the date that the renderer writes into prompts, for the formats that include one. */
export function exportedChat(format: ModelChatFormat, systemPrompt: string | undefined, date = today()): ExportedChat {
  const { profile, renderer, rendererName } = format;
  const { tokenizer } = profile;
  const { templates, isFromBaseModel } = templatesFor(format, date);
  // Some programs recognize a template by its exact text, so a template that needs no change gets no preamble.
  const isUnchanged =
    !systemPrompt &&
    templates.default === profile.chatTemplate?.default &&
    rendererName === defaultRendererName(profile) &&
    rendererName === defaultRendererName(profile, format.source);
  const preamble = writePreamble({ renderer: rendererName, system_prompt: systemPrompt || undefined }, tokenizer);

  const stopIds = renderer.stop.filter((stop) => typeof stop === "number");
  // Some programs stop only at eos_token, so it is set to the renderer's stop token. It is left alone when the base
  // model's template is used, because that template may write it.
  const eos = isFromBaseModel || stopIds[0] === undefined ? undefined : tokenizer.spellingOf(stopIds[0]);
  const isolate = rendererName === "role_colon" && mergesAcrossTurns(format) ? ROLE_HEADER : undefined;
  const remove = new RegExp(QUOTE_MARKS).test(preamble + templates.default) ? QUOTE_MARKS : undefined;
  return {
    templates: isUnchanged ? templates : prefixed(templates, preamble),
    namedTokens: { ...profile.namedTokens, ...(eos && { eos_token: eos }) },
    stopTokens: [...new Set([...stopIds, ...profile.eosIds])],
    stopTexts: renderer.stop.filter((stop) => typeof stop === "string"),
    tokenizerChanges: profile.tokenizerChanges,
    tokenizer: rendererName === "role_colon" || remove ? { isolate, remove } : undefined,
  };
}

/** Prefers the base model's templates, which other programs recognize, if they give the same text as the renderer. */
function templatesFor(format: ModelChatFormat, date: string): { templates: ChatTemplates; isFromBaseModel: boolean } {
  const { profile, rendererName } = format;
  const baseTemplates = profile.chatTemplate && prefixed(profile.chatTemplate, variableDefaults(format));
  if (baseTemplates && isTemplateRenderer(rendererName)) return { templates: baseTemplates, isFromBaseModel: true };

  const write = (chat: SampleChat): string | undefined => textOfSample(format, chat);
  const agrees = agreementWith(write, profile, date);
  const withTools = rendererTemplate(rendererName, write, true);
  const writesTools = agrees(withTools, TOOL_CHAT);
  if (baseTemplates && PLAIN_CHATS.every((chat) => agrees(baseTemplates.default, chat))) {
    if (!writesTools || agrees(baseTemplates.toolUse ?? baseTemplates.default, TOOL_CHAT))
      return { templates: baseTemplates, isFromBaseModel: true };
  }
  const written = writesTools ? withTools : rendererTemplate(rendererName, write, false);
  return { templates: { default: written }, isFromBaseModel: false };
}

export function prefixed(templates: ChatTemplates, lines: string): ChatTemplates {
  return {
    ...templates,
    default: lines + templates.default,
    ...(templates.toolUse && { toolUse: lines + templates.toolUse }),
  };
}

function variableDefaults({ rendererName, profile }: ModelChatFormat): string {
  const variables = isTemplateRenderer(rendererName)
    ? templateVariables(rendererName, profile)
    : TEMPLATE_VARIABLES[rendererName];
  return Object.entries(variables ?? {})
    .map(
      ([name, value]) => `{%- if ${name} is not defined %}{%- set ${name} = ${JSON.stringify(value)} %}{%- endif %}\n`,
    )
    .join("");
}

function textOfSample(format: ModelChatFormat, chat: SampleChat): string | undefined {
  const { tokenizer, bosId } = format.profile;
  const tokens = tokensOfSample(format, chat);
  if (!tokens || format.rendererName !== "role_colon") return tokens && tokenizer.decode(tokens);
  const bos = bosId === undefined ? "" : tokenizer.decode([bosId]);
  // Some SentencePiece tokenizers add a space after a control token, so that space is removed from the text.
  const addsSpace = tokenizer.decode(tokenizer.encode(`${bos}a`)) === `${bos} a`;
  // BOS is role_colon's only control token. Tags in its prompts are plain text, even if the model has tokens for them.
  return bos + tokenizer.quote(tokenizer.decode(tokens).slice(bos.length + (addsSpace ? 1 : 0)));
}

function mergesAcrossTurns(format: ModelChatFormat): boolean {
  const chat = { messages: [{ role: "user", content: "Hi" }] } as const;
  const whole = format.profile.tokenizer.encode(textOfSample(format, chat) ?? "");
  return `${whole}` !== `${tokensOfSample(format, chat)}`;
}
