import { type Message, type Tool, type ToolCall, textOf, thinkingOf } from "../../../chat/message.ts";
import type { Tokenizer } from "../../../chat/tokens.ts";
import { messageOf, TunesmithError } from "../../../errors.ts";
import { parseJson } from "../../../text/json.ts";
import type { ModelProfile } from "../../model-profile.ts";
import { pythonJson } from "../python.ts";
import { quoteAroundThinkTags } from "../reasoning.ts";
import { UnsupportedChatError } from "../renderer.ts";
import { type CompiledTemplate, compileJinja } from "./interpreter.ts";
import { missingPart, probeChat } from "./probe-chat.ts";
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
  readonly argumentsAsText?: boolean;
  /** Whether a reply that only calls tools has None as its content, instead of an empty string. */
  readonly noneBesideCalls?: boolean;
}

const QUESTION: Message = { role: "user", content: "?" };
const REASONING_KEYS = ["reasoning_content", "reasoning", "thinking"];
/** The tool-call conventions to try, in order. Most templates accept the first, and DeepSeek's need the others. */
const CALL_CONVENTIONS: readonly TemplateConventions[] = [
  {},
  { argumentsAsText: true },
  { noneBesideCalls: true },
  { argumentsAsText: true, noneBesideCalls: true },
];

/** Compiles the model's chat template, to be run with the same variables as in transformers. */
export function compileChatTemplate(model: ModelProfile, date: string): ApplyChatTemplate {
  const { chatTemplate } = model;
  if (!chatTemplate) {
    throw new TunesmithError("unsupported_model", "The model has no chat template. Use renderer: role_colon.");
  }
  const plain = writerOf(chatTemplate.default, model, date);
  const withTools = chatTemplate.toolUse ? writerOf(chatTemplate.toolUse, model, date) : plain;
  return (messages, options) => (options.tools?.length ? withTools : plain)(messages, options);
}

function writerOf(source: string, { namedTokens, tokenizer }: ModelProfile, date: string): ApplyChatTemplate {
  const template = compile(source, date);

  function write(
    conventions: TemplateConventions,
    messages: readonly Message[],
    { prompt, tools }: ChatTemplateOptions,
  ): string {
    const variables = {
      ...namedTokens,
      messages: messages.map((message) => templateMessage(message, tokenizer, conventions)),
      tools: tools?.length ? quoteAll(tools, tokenizer) : null,
      add_generation_prompt: prompt,
    };
    try {
      return template(variables);
    } catch (cause) {
      if (cause instanceof TunesmithError) throw cause;
      const reason = messageOf(cause).replace(/[.!?]?$/, (mark) => mark || ".");
      throw new UnsupportedChatError(`The model's chat template refused this chat: ${reason}`, { cause });
    }
  }

  function writesAll(conventions: TemplateConventions, reply: Message): boolean {
    const marked = probeChat([QUESTION, reply], [], 1);
    try {
      return !missingPart(marked, write(conventions, marked.messages, { prompt: false }));
    } catch (error) {
      if (error instanceof UnsupportedChatError) return false;
      throw error;
    }
  }

  const thought: Message = { role: "assistant", content: [{ type: "thinking", thinking: "?" }] };
  const call: ToolCall = { type: "function", id: "1", function: { name: "f", arguments: '{"a": 1}' } };
  const conventions = {
    ...CALL_CONVENTIONS.find((each) => writesAll(each, { role: "assistant", content: "", tool_calls: [call] })),
    // Some templates read `reasoning_content` only during tool calls, so the probe does not detect it.
    reasoningKey:
      REASONING_KEYS.find((reasoningKey) => writesAll({ reasoningKey }, thought)) ??
      (source.includes("reasoning_content") ? "reasoning_content" : undefined),
  };
  return (messages, options) => write(conventions, messages, options);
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

function templateMessage(message: Message, tokenizer: Tokenizer, conventions: TemplateConventions): object {
  const { role, content: _, trainable: __, tool_calls = [], ...labels } = message;
  const { reasoningKey, argumentsAsText, noneBesideCalls } = conventions;
  const thinking = tokenizer.quote(thinkingOf(message));
  const text =
    role === "assistant"
      ? quoteAroundThinkTags(textOf(message), (typed) => tokenizer.quote(typed))
      : tokenizer.quote(textOf(message));
  const content = thinking && !reasoningKey ? `<think>\n${thinking}\n</think>\n\n${text}` : text;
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

function quoteAll(value: unknown, tokenizer: Tokenizer): unknown {
  if (typeof value === "string") return tokenizer.quote(value);
  if (Array.isArray(value)) return value.map((item) => quoteAll(item, tokenizer));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [tokenizer.quote(key), quoteAll(item, tokenizer)]),
  );
}
