import { type Message, type Tool, type ToolCall, textOf, thinkingOf, withThinking } from "../../../chat/message.ts";
import type { Tokenizer } from "../../../chat/tokens.ts";
import { messageOf, TunesmithError, unlessInvalid } from "../../../errors.ts";
import { parseJson } from "../../../text/json.ts";
import type { ModelProfile } from "../../model-profile.ts";
import { pythonJson } from "../python.ts";
import { quoteAroundThinkTags, splitThinking } from "../reasoning.ts";
import { UnsupportedChatError } from "../renderer.ts";
import { taggedCalls } from "../tool-tags.ts";
import { type CompiledTemplate, compileJinja } from "./interpreter.ts";
import { missingPart, probeChat } from "./probe-chat.ts";
import { ANSWER, QUESTION, REASONED_REPLY, THOUGHT } from "./sample-replies.ts";
import type { TemplateVariables } from "./template-switches.ts";
import { JsonText } from "./values.ts";

/** Renders a chat as text. Control tokens in user input are escaped, so only the template's own are real. */
export type ApplyChatTemplate = (messages: readonly Message[], options: ChatTemplateOptions) => string;

export interface ChatTemplateOptions {
  /** Whether to end the text with the header of the next reply, like `add_generation_prompt` in transformers. */
  readonly prompt: boolean;
  readonly tools?: readonly Tool[] | undefined;
}

/** How a template expects the reasoning and the tool calls of an assistant message to be passed. */
interface TemplateConventions {
  /** The message field that holds reasoning. If there is none, reasoning goes into the content, in think tags. */
  readonly reasoningKey?: string | undefined;
  /** Whether reasoning is a part of the content instead, as for Mistral. */
  readonly reasoningAsPart?: boolean;
  /** Whether reasoning in think tags must be taken out of the text, because the template would not recognize it. */
  readonly splitsTags?: boolean;
  /** Whether calls go into the content, because the template asks for them in tags and writes none, as SmolLM3's. */
  readonly callsInText?: boolean;
  readonly argumentsAsText?: boolean;
  /** Whether a reply that only calls tools has None as its content, instead of an empty string. */
  readonly noneBesideCalls?: boolean;
}

const REASONING_KEYS = ["reasoning_content", "reasoning", "thinking"];
/** The tool-call conventions to try, in order. Most templates accept the first, and DeepSeek's need the others. */
const CALL_CONVENTIONS: readonly TemplateConventions[] = [
  {},
  { argumentsAsText: true },
  { noneBesideCalls: true },
  { argumentsAsText: true, noneBesideCalls: true },
];

/** Compiles the model's chat template, to be run with the same variables as in transformers, and with `switches`. */
export function compileChatTemplate(model: ModelProfile, date: string, switches: TemplateVariables): ApplyChatTemplate {
  const { chatTemplate } = model;
  if (!chatTemplate) {
    throw new TunesmithError("unsupported_model", "The model has no chat template. Use renderer: role_colon.");
  }
  const plain = writerOf(chatTemplate.default, model, date, switches);
  const withTools = chatTemplate.toolUse ? writerOf(chatTemplate.toolUse, model, date, switches) : plain;
  return (messages, options) => (options.tools?.length ? withTools : plain)(messages, options);
}

function writerOf(
  source: string,
  { namedTokens, tokenizer }: ModelProfile,
  date: string,
  switches: TemplateVariables,
): ApplyChatTemplate {
  const template = compile(source, date);

  function write(
    conventions: TemplateConventions,
    messages: readonly Message[],
    { prompt, tools }: ChatTemplateOptions,
    given: TemplateVariables = {},
  ): string {
    const chat = {
      messages: messages.map((message, index) => templateMessage(message, index, tokenizer, conventions)),
      tools: tools?.length ? quoteAll(tools, tokenizer) : null,
      add_generation_prompt: prompt,
    };
    try {
      // This runs twice for each row of a dataset, and a spread followed by more keys takes ten times as long.
      return template(Object.assign({}, namedTokens, given, chat));
    } catch (cause) {
      if (cause instanceof TunesmithError) throw cause;
      const reason = messageOf(cause).replace(/[.!?]?$/, (mark) => mark || ".");
      throw new UnsupportedChatError(`The model's chat template refused this chat: ${reason}`, { cause });
    }
  }

  // The conventions are found without the switches, since a template that does not think may ignore reasoning.
  const written = (conventions: TemplateConventions, reply: Message): string =>
    unlessInvalid(() => write(conventions, [QUESTION, reply], { prompt: false })) ?? "";
  const conventions = { ...callConventions(source, written), ...reasoningConventions(source, written) };
  return (messages, options) => write(conventions, messages, options, switches);
}

/** Renders a question and this reply. Gives an empty string if the template refuses them. */
type WriteSample = (conventions: TemplateConventions, reply: Message) => string;

function callConventions(source: string, written: WriteSample): TemplateConventions {
  const call: ToolCall = { type: "function", id: "1", function: { name: "f", arguments: '{"a": 1}' } };
  const marked = probeChat([{ role: "assistant", content: "", tool_calls: [call] }], []);
  const sample = (conventions: TemplateConventions): string => written(conventions, marked.messages[0] ?? QUESTION);
  const [found, ...others] = CALL_CONVENTIONS.filter((each) => !missingPart(marked, sample(each)));
  if (!found) return { callsInText: source.includes("<tool_call>") };
  // Inkling's template writes an empty text block for an empty string, which the model itself does not write.
  const withNone = others.find((each) => each.noneBesideCalls && each.argumentsAsText === found.argumentsAsText);
  return withNone && sample(withNone).length < sample(found).length ? withNone : found;
}

function reasoningConventions(source: string, written: WriteSample): TemplateConventions {
  const ways = [...REASONING_KEYS.map((reasoningKey) => ({ reasoningKey })), { reasoningAsPart: true }];
  const found = ways.find((way) => {
    const text = written(way, REASONED_REPLY);
    // A template that expects a string prints the list of parts as it is.
    return text.includes(THOUGHT) && !new RegExp(`["']${THOUGHT}`).test(text);
  });
  // Some templates read `reasoning_content` only during tool calls, so the probe does not detect it.
  if (!found && !source.includes("reasoning_content")) return {};
  if (!found) return { reasoningKey: "reasoning_content", splitsTags: !source.includes("think>") };
  const tagged: Message = { role: "assistant", content: `<think>${THOUGHT}</think>${ANSWER}` };
  const [fromTags, fromPart] = [tagged, REASONED_REPLY].map((reply) => written(found, reply).replace(/\s/g, ""));
  return { ...found, splitsTags: fromTags !== fromPart };
}

function compile(source: string, date: string): CompiledTemplate {
  try {
    return compileJinja(source, date);
  } catch (cause) {
    throw new TunesmithError(
      "unsupported_model",
      `The model's chat template cannot be read (${messageOf(cause)}). Fix it, or choose another renderer.`,
      { cause },
    );
  }
}

function templateMessage(
  given: Message,
  index: number,
  tokenizer: Tokenizer,
  conventions: TemplateConventions,
): object {
  const { reasoningKey, reasoningAsPart, splitsTags, callsInText, argumentsAsText, noneBesideCalls } = conventions;
  const message = splitsTags ? withTagsAsThinking(given) : given;
  const { role, content: _, trainable: __, tool_calls = [], ...labels } = message;
  const quote = (typed: string): string => tokenizer.quote(typed);
  const thinking = quote(thinkingOf(message));
  const said = role === "assistant" ? quoteAroundThinkTags(textOf(message), quote) : quote(textOf(message));
  const text = [said, callsInText ? taggedCalls(message, index, quote) : ""].filter(Boolean).join("\n");
  const tagged = thinking && !reasoningKey ? `<think>\n${thinking}\n</think>\n\n${text}` : text;
  const content = reasoningAsPart ? withThinking(thinking, text) : tagged;
  const calls = tool_calls.map(({ function: { name, arguments: json }, ...call }) => {
    // Invalid JSON is passed as text, because models do write it and their replies come back as chat history.
    const staysText = argumentsAsText || parseJson(json) === undefined;
    const given = staysText ? tokenizer.quote(json) : new JsonText(tokenizer.quote(pythonJson(json)));
    return { ...(quoteAll(call, tokenizer) as object), function: { name: tokenizer.quote(name), arguments: given } };
  });
  return {
    role,
    content: noneBesideCalls && calls.length > 0 ? content || null : content,
    ...(thinking && reasoningKey ? { [reasoningKey]: thinking } : {}),
    ...(quoteAll(labels, tokenizer) as object),
    ...(calls.length > 0 ? { tool_calls: calls } : {}),
  };
}

function withTagsAsThinking(message: Message): Message {
  if (message.role !== "assistant" || thinkingOf(message) || !textOf(message).includes("</think>")) return message;
  const { thinking, text } = splitThinking(message, (typed) => typed);
  return { ...message, content: withThinking(thinking.trim(), text.replace(/^\n+/, "")) };
}

function quoteAll(value: unknown, tokenizer: Tokenizer): unknown {
  if (typeof value === "string") return tokenizer.quote(value);
  if (Array.isArray(value)) return value.map((item) => quoteAll(item, tokenizer));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [tokenizer.quote(key), quoteAll(item, tokenizer)]),
  );
}
