import { z } from "zod";
import { type Message, type Tool, type ToolCall, textOf } from "../../chat/message.ts";
import { TunesmithError } from "../../errors.ts";
import { parseJson } from "../../text/json.ts";
import type { ChatFormat, Place, Quote } from "../chat-format.ts";
import { dumps, memberText, pythonJson } from "../python-json.ts";
import { asWritten, inThinkTags, readReasoning, separated } from "../reasoning.ts";
import { toReading, type WrittenCall } from "../tool-calls.ts";

const END = "<|im_end|>";
const CALL = /\n?<tool_call>(.*?)(<\/tool_call>|(?=<tool_call>)|$)/gs;
const callSchema = z.object({ name: z.string(), arguments: z.record(z.string(), z.unknown()) });

const header = (role: string, isFirst: boolean): string => `${isFirst ? "" : "\n"}<|im_start|>${role}\n`;
const trimNewlines = (text: string): string => text.replace(/^\n+|(?<!\n)\n+$/g, "");
const thinkBlock = (thinking: string): string => `<think>\n${trimNewlines(thinking)}\n</think>\n\n`;

export function qwen3(mode: "thinking" | "disable_thinking" | "instruct", quote: Quote): ChatFormat {
  function replyBody(reply: Message, { messages, index, isLast }: Place): string {
    // Qwen's template frames a reply only after a user's message, but a prompt that turns thinking off always does.
    const isFramed =
      isLast && (mode === "disable_thinking" || (mode === "thinking" && messages.some(({ role }) => role === "user")));
    const { thinking, text } = isFramed ? separated(reply, quote) : asWritten(reply, quote);
    const said = isFramed
      ? thinkBlock(thinking) + text.replace(/^\n+/, "")
      : inThinkTags({ thinking: isLast ? thinking : "", text });
    const calls = (reply.tool_calls ?? []).map((call) => `<tool_call>\n${quote(callJson(call, index))}\n</tool_call>`);
    const hasText = text !== "" || (isLast && thinking !== "");
    return said + (hasText && calls.length > 0 ? "\n" : "") + calls.join("\n");
  }

  return {
    markers: ["<|im_start|>"],
    stop: [END],
    forbidsThinking: mode === "disable_thinking",
    opening(system, tools) {
      const text = tools.length > 0 ? (system ? `${system}\n\n` : "") + declarations(tools, quote) : system;
      return text === undefined ? [] : [{ header: header("system", true), body: [text, END], isSystem: true }];
    },
    turn(message, place) {
      const { role } = message;
      const text = role === "assistant" ? replyBody(message, place) : quote(textOf(message));
      return {
        header: header(role === "tool" ? "user" : role, place.isFirst),
        body: [role === "tool" ? `<tool_response>\n${text}\n</tool_response>` : text, END],
      };
    },
    cue: (_, isFirst) => [header("assistant", isFirst) + (mode === "disable_thinking" ? thinkBlock("") : "")],
    read(sampled) {
      const { thinking, text } = readReasoning(sampled);
      const calls = Array.from(text.matchAll(CALL), readCall);
      const said = text.replace(CALL, "");
      const isFramed = mode !== "instruct" && text !== sampled;
      return toReading(
        isFramed ? { thinking: trimNewlines(thinking), text: said.replace(/^\n+/, "") } : { thinking, text: said },
        calls,
      );
    },
  };
}

function callJson({ function: { name, arguments: json } }: ToolCall, index: number): string {
  if (parseJson(json) !== undefined) return `{"name": ${dumps(name)}, "arguments": ${pythonJson(json)}}`;
  throw new TunesmithError(
    "invalid_data",
    `messages[${index}] calls ${name} with arguments that are not JSON. Fix them.`,
  );
}

function readCall([raw, json = "", closed]: RegExpMatchArray): WrittenCall {
  const call = closed ? callSchema.safeParse(parseJson(json)).data : undefined;
  return { raw: raw.trim(), name: call?.name, json: call && memberText(json, "arguments") };
}

function declarations(tools: readonly Tool[], quote: Quote): string {
  return `# Tools

You may call one or more functions to assist with the user query.

You are provided with function signatures within <tools></tools> XML tags:
<tools>
${tools.map((tool) => quote(dumps({ type: "function", function: tool.function }))).join("\n")}
</tools>

For each function call, return a json object with function name and arguments within <tool_call></tool_call> XML tags:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call>`;
}
