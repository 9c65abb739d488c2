import type { Message, Tool } from "../../chat/message.ts";
import type { Tokens } from "../../chat/tokens.ts";
import { unlessInvalid } from "../../errors.ts";
import type { ModelChatFormat } from "../../models/model-format.ts";
import type { ModelProfile } from "../../models/model-profile.ts";
import { defaultRendererName } from "../../models/renderers/default-renderer.ts";
import { compileJinja } from "../../models/renderers/jinja/interpreter.ts";
import { today } from "../../models/renderers/prompt-date.ts";
import type { RendererName } from "../../models/renderers/renderers.ts";
import { rendererTemplate, type SampleChat } from "./renderer-template.ts";
import { writePreamble } from "./template-preamble.ts";

type Templates = NonNullable<ModelProfile["chatTemplate"]>;

/** What other programs need in order to put a chat to a checkpoint as it was trained. */
export interface ExportedChat {
  readonly templates: Templates;
  readonly namedTokens: ModelProfile["namedTokens"];
  readonly stopTokens: Tokens;
  readonly stopTexts: readonly string[];
  /** Set if the tokens depend on tokenizer.json being followed to the letter. Each is a regular expression. */
  readonly tokenizer?: {
    /** What no token may reach into or out of. */
    readonly isolate?: string;
    /** What to drop from a text once its control tokens have been found. */
    readonly remove?: string;
  };
}

/** The variable with which a family's own template writes each of these formats. */
const SWITCHES: Partial<Record<RendererName, readonly [name: string, value: unknown]>> = {
  qwen3_disable_thinking: ["enable_thinking", false],
  deepseekv3_thinking: ["thinking", true],
  gpt_oss_low_reasoning: ["reasoning_effort", "low"],
  gpt_oss_high_reasoning: ["reasoning_effort", "high"],
};

/** role_colon tokenizes these alone. GPT-2's rule for cutting words would otherwise split the blank line before one. */
const ROLE_HEADER = "(?<=\\n\\n)(?:System|User|Assistant):";
/** The noncharacters with which `quote` keeps a typed control token from being real. */
const QUOTE_MARKS = "[\uFDD0-\uFDEF]";

const USER: Message = { role: "user", content: "Is it cold in 北京?" };
const PLAIN_CHATS: readonly SampleChat[] = [
  { messages: [USER] },
  { messages: [{ role: "system", content: "Be brief." }, USER, { role: "assistant", content: "Yes." }, USER] },
];
const WEATHER: Tool = {
  type: "function",
  function: {
    name: "weather",
    description: "Looks it up",
    parameters: { type: "object", properties: { city: { type: "string", description: "Its name" } } },
  },
};
const TOOL_CHAT: SampleChat = {
  tools: [WEATHER],
  messages: [
    USER,
    {
      role: "assistant",
      content: "",
      tool_calls: [
        { type: "function", id: "functions.weather:0", function: { name: "weather", arguments: '{"city": "北京"}' } },
      ],
    },
    { role: "tool", tool_call_id: "functions.weather:0", content: '{"sky": "clear"}' },
  ],
};

/** `date` is the one that the format's renderer states, if it states one. */
export function exportedChat(format: ModelChatFormat, systemPrompt: string | undefined, date = today()): ExportedChat {
  const { profile, renderer, rendererName } = format;
  const { tokenizer } = profile;
  const { templates, isBases } = templatesFor(format, date);
  // Some programs know a template only by its text, so one that needs no change gets none.
  const isUnchanged =
    !systemPrompt &&
    templates.default === profile.chatTemplate?.default &&
    rendererName === defaultRendererName(profile);
  const preamble = writePreamble({ renderer: rendererName, system_prompt: systemPrompt || undefined }, tokenizer);

  const stopIds = renderer.stop.filter((stop) => typeof stop === "number");
  // Some programs know only eos_token. A base model's template may write it, though, so there it has to stay.
  const eos = isBases || stopIds[0] === undefined ? undefined : tokenizer.spellingOf(stopIds[0]);
  const isolate = rendererName === "role_colon" && mergesAcrossTurns(format) ? ROLE_HEADER : undefined;
  const remove = new RegExp(QUOTE_MARKS).test(preamble + templates.default) ? QUOTE_MARKS : undefined;
  return {
    templates: isUnchanged ? templates : prefixed(templates, preamble),
    namedTokens: { ...profile.namedTokens, ...(eos && { eos_token: eos }) },
    stopTokens: [...new Set([...stopIds, ...profile.eosIds])],
    stopTexts: renderer.stop.filter((stop) => typeof stop === "string"),
    tokenizer: rendererName === "role_colon" || remove ? { isolate, remove } : undefined,
  };
}

/** The base model's own if they write what the renderer does, since other programs know them. */
function templatesFor(format: ModelChatFormat, date: string): { templates: Templates; isBases: boolean } {
  const { profile, rendererName } = format;
  const own = profile.chatTemplate && prefixed(profile.chatTemplate, switchFor(rendererName));
  if (own && rendererName === "chat_template") return { templates: own, isBases: true };

  const write = (chat: SampleChat): string | undefined => textOfSample(format, chat);
  const agrees = (source: string, chat: SampleChat): boolean => {
    const wanted = write(chat);
    return wanted === undefined || wanted === runTemplate(source, chat, profile, date);
  };
  const withTools = rendererTemplate(rendererName, write, true);
  const writesTools = agrees(withTools, TOOL_CHAT);
  if (own && PLAIN_CHATS.every((chat) => agrees(own.default, chat))) {
    if (!writesTools || agrees(own.toolUse ?? own.default, TOOL_CHAT)) return { templates: own, isBases: true };
  }
  const written = writesTools ? withTools : rendererTemplate(rendererName, write, false);
  return { templates: { default: written }, isBases: false };
}

function prefixed(templates: Templates, lines: string): Templates {
  return {
    ...templates,
    default: lines + templates.default,
    ...(templates.toolUse && { toolUse: lines + templates.toolUse }),
  };
}

function switchFor(renderer: RendererName): string {
  const [name, value] = SWITCHES[renderer] ?? [];
  return name ? `{%- if ${name} is not defined %}{%- set ${name} = ${JSON.stringify(value)} %}{%- endif %}\n` : "";
}

function tokensOfSample({ renderer }: ModelChatFormat, { messages, tools, finished }: SampleChat): Tokens | undefined {
  const declared = tools?.length ? tools : undefined;
  return unlessInvalid(() =>
    finished
      ? renderer.supervisedExample(messages, "all_messages", declared).tokens
      : renderer.generationPrompt(messages, declared),
  );
}

function textOfSample(format: ModelChatFormat, chat: SampleChat): string | undefined {
  const { tokenizer, bosId } = format.profile;
  const tokens = tokensOfSample(format, chat);
  if (!tokens || format.rendererName !== "role_colon") return tokens && tokenizer.decode(tokens);
  const bos = bosId === undefined ? "" : tokenizer.decode([bosId]);
  // Some SentencePiece tokenizers put a space after a control token by themselves, so the text must not have it too.
  const addsSpace = tokenizer.decode(tokenizer.encode(`${bos}a`)) === `${bos} a`;
  // BOS is role_colon's one control token. Its tags are text, even for a model that has tokens for them.
  return bos + tokenizer.quote(tokenizer.decode(tokens).slice(bos.length + (addsSpace ? 1 : 0)));
}

function mergesAcrossTurns(format: ModelChatFormat): boolean {
  const chat = { messages: [{ role: "user", content: "Hi" }] } as const;
  const whole = format.profile.tokenizer.encode(textOfSample(format, chat) ?? "");
  return `${whole}` !== `${tokensOfSample(format, chat)}`;
}

/** With the variables that transformers gives it. Undefined if it refuses the chat. */
function runTemplate(source: string, chat: SampleChat, profile: ModelProfile, date: string): string | undefined {
  const messages = chat.messages.map(({ tool_calls, ...message }) => ({
    ...message,
    ...(tool_calls && {
      tool_calls: tool_calls.map((call) => ({
        ...call,
        function: { ...call.function, arguments: JSON.parse(call.function.arguments) },
      })),
    }),
  }));
  try {
    const variables = { ...profile.namedTokens, messages, tools: chat.tools ?? null, add_generation_prompt: true };
    return compileJinja(source, date)(variables);
  } catch {
    return undefined;
  }
}
