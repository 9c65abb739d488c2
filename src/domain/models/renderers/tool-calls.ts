import { type Message, type ToolCall, withThinking } from "../../chat/message.ts";
import { TunesmithError } from "../../errors.ts";
import { parseJson } from "../../text/json.ts";
import type { MessageContext, ParsedMessage } from "./chat-format.ts";
import { pythonJson } from "./python.ts";
import type { ThinkingAndText } from "./reasoning.ts";

/** A tool call as the model wrote it, before validation. A field is missing if the model's text lacked it. */
export interface RawToolCall {
  readonly raw: string;
  readonly name?: string | undefined;
  readonly json?: string | undefined;
  readonly id?: string | undefined;
}

export function toParsedMessage(
  { thinking, text }: ThinkingAndText,
  written: readonly RawToolCall[] = [],
): ParsedMessage {
  const calls: ToolCall[] = [];
  const unparsed: string[] = [];
  for (const { raw, name, json, id } of written) {
    if (!name || json === undefined || parseJson(json) === undefined) unparsed.push(raw);
    else calls.push({ type: "function", ...(id ? { id } : {}), function: { name, arguments: json.trim() } });
  }
  return {
    message: {
      role: "assistant",
      content: withThinking(thinking, text),
      ...(calls.length ? { tool_calls: calls } : {}),
    },
    ...(unparsed.length ? { unparsedToolCalls: unparsed } : {}),
  };
}

/** Formats a call's arguments as a template's `tojson` does. `index` is the reply's index, for the error message. */
export function argumentsJson({ function: { name, arguments: json } }: ToolCall, index: number): string {
  if (parseJson(json) !== undefined) return pythonJson(json);
  throw new TunesmithError(
    "invalid_data",
    `messages[${index}] calls ${name} with arguments that are not JSON. Fix them.`,
  );
}

/** The index of the message after the last reply that has no tool calls. */
export function afterLastAnswer(messages: readonly Message[]): number {
  return messages.findLastIndex(({ role, tool_calls }) => role === "assistant" && !tool_calls?.length) + 1;
}

/** Parses the tool calls in a section. Each starts with `open`, and `pattern` captures its name and arguments. */
export function callsInSection(section: string, open: string, pattern: RegExp): RawToolCall[] {
  const [, ...blocks] = section.split(open);
  if (blocks.length === 0) return [{ raw: section }];
  return blocks.map((block) => {
    const [, name, json] = pattern.exec(block) ?? [];
    return { raw: open + block, name: name?.trim(), json };
  });
}

/** Finds the call that a tool result answers, by id or else by order, and that call's position in its reply. */
export function answeredCall({ messages, index }: MessageContext): { call: ToolCall; position: number } | undefined {
  const caller = messages.findLastIndex(({ role }, i) => i < index && role !== "tool");
  const calls = messages[caller]?.tool_calls ?? [];
  const id = messages[index]?.tool_call_id;
  const position = id && calls.some((call) => call.id) ? calls.findIndex((call) => call.id === id) : index - caller - 1;
  const call = calls[position];
  return call && { call, position };
}
