import { type Message, type ToolCall, textOf, thinkingOf } from "../../chat/message.ts";
import { parseIfJson } from "./exact-json.ts";

export interface RoleOrderFault {
  /** The index of the faulty message, from 0. */
  readonly index: number;
  readonly reason: string;
  /** Whether training refuses the chat. If false, the order is only unusual, and a report warns about it. */
  readonly fatal: boolean;
}

/** Finds every problem with the order of a training chat's messages, sorted by message index. */
export function roleFaults(messages: readonly Message[]): RoleOrderFault[] {
  return [...turnFaults(messages), ...toolFaults(messages)].sort((a, b) => a.index - b.index);
}

function* turnFaults(messages: readonly Message[]): Generator<RoleOrderFault> {
  for (const [index, message] of messages.entries()) {
    const { role } = message;
    const before = messages[index - 1];
    if (role === "system" && before && before.role !== "system") {
      yield { index, fatal: false, reason: "a system message comes after the chat has begun. Move it to the start." };
    }
    if (role === before?.role && role !== "tool" && !before.tool_calls) {
      yield { index, fatal: false, reason: `two ${role} messages in a row. Join them, or add the turn between.` };
    }
    if (role === "assistant" && (before?.role ?? "system") === "system") {
      yield { index, fatal: false, reason: "the assistant speaks before any user message. Add the question." };
    }
    if (role !== "tool" && !message.tool_calls && `${textOf(message)}${thinkingOf(message)}`.trim() === "") {
      yield { index, fatal: role === "assistant", reason: `the ${role} message is empty. Fill it in, or remove it.` };
    }
    if (role !== "assistant" && index === messages.length - 1) {
      yield {
        index,
        fatal: true,
        reason: `the chat ends on a ${role} message. Add the assistant's reply, or remove it.`,
      };
    }
  }
}

/** A tool call must be followed by its result, unless it ends the chat, in which case only the call is trained. */
function* toolFaults(messages: readonly Message[]): Generator<RoleOrderFault> {
  let waiting: ToolCall[] = [];
  let caller = 0;
  for (const [index, { role, tool_calls = [], tool_call_id }] of messages.entries()) {
    if (role === "tool") {
      const answered = waiting.findIndex(({ id }) => !id || !tool_call_id || id === tool_call_id);
      if (answersAll(messages, index, waiting.length)) waiting = [];
      else if (answered >= 0) waiting.splice(answered, 1);
      else if (messages[caller]?.tool_calls || tool_call_id) {
        yield { index, fatal: true, reason: "this tool result answers no open call. Check its tool_call_id." };
      } else {
        // Some datasets write the call in the assistant's text.
        yield { index, fatal: false, reason: "this tool result follows no tool_calls. Add the call." };
      }
      continue;
    }
    for (const call of waiting) {
      const reason = `the call to ${call.function.name} has no result. Add a tool message after it.`;
      yield { index: caller, fatal: true, reason };
    }
    if (role !== "assistant" && tool_calls.length > 0) {
      yield { index, fatal: true, reason: `a ${role} message has tool_calls. Only the assistant calls tools.` };
    }
    [waiting, caller] = [role === "assistant" ? [...tool_calls] : [], index];
  }
}

/** Whether one tool message answers all the open calls. LLaMA-Factory puts parallel results in one JSON list. */
function answersAll(messages: readonly Message[], index: number, calls: number): boolean {
  const [result, next] = messages.slice(index, index + 2);
  if (!result || result.tool_call_id || next?.role === "tool" || calls < 2) return false;
  const list = parseIfJson(textOf(result));
  return Array.isArray(list) && list.length === calls;
}
