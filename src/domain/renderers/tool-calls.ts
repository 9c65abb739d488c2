import { type ToolCall, withThinking } from "../chat/message.ts";
import { parseJson } from "../text/json.ts";
import type { Place, Reading } from "./chat-format.ts";
import type { Reasoned } from "./reasoning.ts";

/** A call as a model wrote it. A field is missing where the model's text had none. */
export interface WrittenCall {
  readonly raw: string;
  readonly name?: string | undefined;
  readonly json?: string | undefined;
  readonly id?: string | undefined;
}

export function toReading({ thinking, text }: Reasoned, written: readonly WrittenCall[] = []): Reading {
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

/** Reads the calls in a section of a reply. `pattern` captures the name and the arguments, after `open`. */
export function callsInSection(section: string, open: string, pattern: RegExp): WrittenCall[] {
  const [, ...blocks] = section.split(open);
  if (blocks.length === 0) return [{ raw: section }];
  return blocks.map((block) => {
    const [, name, json] = pattern.exec(block) ?? [];
    return { raw: open + block, name: name?.trim(), json };
  });
}

/** The call that a tool's result answers, and its position in its reply: by id, or else by order. */
export function answeredCall({ messages, index }: Place): { call: ToolCall; position: number } | undefined {
  const caller = messages.findLastIndex(({ role }, i) => i < index && role !== "tool");
  const calls = messages[caller]?.tool_calls ?? [];
  const id = messages[index]?.tool_call_id;
  const position = id && calls.some((call) => call.id) ? calls.findIndex((call) => call.id === id) : index - caller - 1;
  const call = calls[position];
  return call && { call, position };
}
