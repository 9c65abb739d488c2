import { spellingPattern, type Tokens } from "../../../chat/tokens.ts";
import { type ChatDefaults, generationOf } from "../../../models/chat-defaults.ts";
import { cannotExportGguf } from "../../../models/export.ts";
import type { ModelChatFormat } from "../../../models/model-format.ts";
import { today } from "../../../models/renderers/prompt-date.ts";
import { type ExportedChat, exportedChat, prefixed } from "../exported-chat.ts";
import { jinjaText } from "../jinja-text.ts";
import { type RenderSampleChat, rendererTemplate } from "../renderer-template.ts";
import { agreementWith, PLAIN_CHATS, TOOL_CHAT, tokensOfSample } from "../sample-chats.ts";
import { writePreamble } from "../template-preamble.ts";
import type { Metadata } from "./header.ts";
import { modelfileSettings } from "./modelfile.ts";

/** What makes llama.cpp and Ollama prompt a checkpoint as it was trained. */
export interface GgufChat {
  /** The chat template, the stop tokens and the sampling settings. */
  readonly metadata: Metadata;
  /** The lines of a Modelfile after its FROM. */
  readonly modelfile: string;
  /** The token of `WORD_BREAK`, if the template writes that character. */
  readonly droppedToken?: number;
}

/**
 * llama.cpp tokenizes a prompt as a whole, which can split role_colon's blank line before a header. A vertical tab after
 * that line keeps it in one piece, and llama.cpp drops the tab itself if the vocabulary has no token for it.
 */
const WORD_BREAK = "\v";

/** The variables that llama.cpp always gives a template. They would override the defaults that the model trained with. */
const LLAMA_CPP_VARIABLES = ["enable_thinking", "date_string", "datetime", "bos_token", "eos_token"];

export function ggufChat(format: ModelChatFormat, defaults: ChatDefaults = {}, date = today()): GgufChat {
  const { profile, renderer } = format;
  const { tokenizer, bosId } = profile;
  const { system_prompt: systemPrompt } = defaults;
  const control = systemPrompt?.match(spellingPattern(tokenizer.controlTokens.keys()))?.[0];
  if (control) {
    throw cannotExportGguf(`its system prompt has the text ${control}, which llama.cpp would read as a control token`);
  }
  const chat = exportedChat(format, systemPrompt, date);
  const isolate = chat.tokenizer?.isolate;
  const write = sampleWriter(format, isolate);
  const templates = templatesFor(format, write, systemPrompt, date);

  // Both programs put BOS before a prompt if the file says so, and llama.cpp then removes the template's own.
  const addsBos =
    Boolean(profile.addsBos) &&
    bosId !== undefined &&
    PLAIN_CHATS.some((each) => tokensOfSample(format, each)?.[0] === bosId);
  const bos = addsBos ? (tokenizer.spellingOf(bosId) ?? "") : "";
  const [eos, eot, eom] = chat.stopTokens;
  const { temperature = 0, top_p, top_k, stop = [] } = generationOf(defaults);
  const ownStops = renderer.stop.flatMap((each) =>
    typeof each === "number" ? (tokenizer.spellingOf(each) ?? []) : [],
  );
  return {
    metadata: {
      "general.sampling.temp": { float: temperature },
      "general.sampling.top_p": top_p && { float: top_p },
      "general.sampling.top_k": top_k,
      "tokenizer.chat_template": templates.default,
      "tokenizer.chat_template.tool_use": templates.toolUse,
      // Without a BOS of the model's, llama.cpp would take an ordinary token for it.
      "tokenizer.ggml.bos_token_id": bosId ?? eos,
      "tokenizer.ggml.add_bos_token": addsBos,
      "tokenizer.ggml.add_eos_token": false,
      // llama.cpp stops at each of these three, and Ollama at those in the list.
      "tokenizer.ggml.eos_token_id": eos,
      "tokenizer.ggml.eot_token_id": eot,
      "tokenizer.ggml.eom_token_id": eom,
      "tokenizer.ggml.eos_token_ids": { integers: chat.stopTokens },
    },
    modelfile: modelfileSettings({
      write: (sample) => write(sample)?.slice(bos.length),
      systemPrompt,
      stops: [...ownStops, ...chat.stopTexts, ...stop],
      parameters: { temperature, top_p, top_k },
    }),
    droppedToken: isolate ? tokenizer.encode(WORD_BREAK).at(-1) : undefined,
  };
}

/**
 * Returns a function that gives the text which llama.cpp turns into a chat's trained tokens. That is the tokens' own
 * text, with any space that the tokenizer adds, and without any that it strips.
 */
function sampleWriter(format: ModelChatFormat, isolate: string | undefined): RenderSampleChat {
  const { tokenizer } = format.profile;
  const controlIds = new Set(tokenizer.controlTokens.values());
  const controlText = spellingPattern(tokenizer.controlTokens.keys());
  const textOf = (tokens: Tokens): string =>
    new TextDecoder().decode(Uint8Array.from(tokens.flatMap((id) => [...tokenizer.bytesOf(id)])));

  return (chat) => {
    const tokens = tokensOfSample(format, chat);
    if (!tokens) return undefined;
    const text = textOf(tokens);
    // llama.cpp cannot be given a control token's spelling as plain text, as role_colon's tool calls may need.
    if ((text.match(controlText)?.length ?? 0) > tokens.filter((id) => controlIds.has(id)).length) return undefined;
    return isolate ? text.replace(new RegExp(isolate, "g"), `${WORD_BREAK}$&`) : text;
  };
}

/** Returns the templates of the other formats of export if they give llama.cpp the right text, or else generates one. */
function templatesFor(
  format: ModelChatFormat,
  write: RenderSampleChat,
  systemPrompt: string | undefined,
  date: string,
): ExportedChat["templates"] {
  const { profile, rendererName: renderer } = format;
  const agrees = agreementWith(write, profile, date);
  const bare = exportedChat(format, undefined, date);
  if (!bare.tokenizer?.remove && PLAIN_CHATS.every((chat) => agrees(bare.templates.default, chat))) {
    const { templates, namedTokens } = exportedChat(format, systemPrompt, date);
    const used = LLAMA_CPP_VARIABLES.filter((name) => `${templates.default}${templates.toolUse}`.includes(name));
    const resets = used.map((name) => {
      const token = namedTokens[name];
      return `{%- set ${name} = ${token === undefined ? "not_defined" : jinjaText(token)} %}\n`;
    });
    return prefixed(templates, resets.join(""));
  }
  const withTools = rendererTemplate(renderer, write, true);
  const generated = agrees(withTools, TOOL_CHAT) ? withTools : rendererTemplate(renderer, write, false);
  if (!PLAIN_CHATS.every((chat) => agrees(generated, chat))) {
    throw cannotExportGguf(`no template gives llama.cpp the tokens of its ${renderer} format`);
  }
  return {
    default: writePreamble({ renderer, system_prompt: systemPrompt || undefined }, profile.tokenizer) + generated,
  };
}
