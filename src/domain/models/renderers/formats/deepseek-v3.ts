import { type Message, type Tool, textOf } from "../../../chat/message.ts";
import type { ChatFormat, Place, Quote, Turn } from "../chat-format.ts";
import { dumps } from "../python-json.ts";
import { asWritten, inThinkTags, readReasoning, separated } from "../reasoning.ts";
import { callsInSection, toReading } from "../tool-calls.ts";
import { UnwritableChat } from "../unwritable.ts";

// The bars are U+FF5C and the low lines U+2581.
const BOS = "<｜begin▁of▁sentence｜>";
const EOS = "<｜end▁of▁sentence｜>";
const USER = "<｜User｜>";
const ASSISTANT = "<｜Assistant｜>";
const CALLS = "<｜tool▁calls▁begin｜>";
const CALL = "<｜tool▁call▁begin｜>";
const CALL_REST = /^(.*?)<｜tool▁sep｜>(.*?)<｜tool▁call▁end｜>/s;

const callText = (name: string, json: string): string => `${CALL}${name}<｜tool▁sep｜>${json}<｜tool▁call▁end｜>`;
const callSection = (calls: string): string => calls && `${CALLS}${calls}<｜tool▁calls▁end｜>`;

/** DeepSeek V3.1. A reply to a tool's result carries on the turn, so it has no header. */
export function deepseekV3(mode: "thinking" | "plain", quote: Quote): ChatFormat {
  function replyTurn(reply: Message, { messages, index, isLast }: Place): Turn {
    const calls = callSection(
      (reply.tool_calls ?? [])
        .map((call) => callText(quote(call.function.name), quote(call.function.arguments)))
        .join(""),
    );
    const ending = calls + EOS;
    const followsTool = messages[index - 1]?.role === "tool";
    const { thinking, text } = separated(reply, quote);
    if (isLast && !followsTool) {
      if (mode === "thinking") return { header: ASSISTANT, body: `<think>${thinking}</think>${text}${ending}` };
      if (!thinking.trim()) return { header: `${ASSISTANT}</think>`, body: text + ending };
      throw new UnwritableChat(`messages[${index}] has reasoning, but this renderer turns thinking off.`);
    }
    // The template takes think tags out of an earlier reply, unless it calls a tool or follows a result.
    const earlier = calls || followsTool ? asWritten(reply, quote).text : text;
    const said = isLast ? inThinkTags(asWritten(reply, quote)) : earlier;
    return { header: followsTool ? "" : `${ASSISTANT}</think>`, body: said + ending };
  }

  return {
    markers: [BOS, USER, ASSISTANT],
    bos: BOS,
    stop: [EOS],
    opening: (system = "", tools) => [{ header: "", body: system + declarations(tools, quote), isSystem: true }],
    turn(message, place) {
      if (message.role === "assistant") return replyTurn(message, place);
      const text = quote(textOf(message));
      if (message.role === "user") return { header: USER, body: text };
      if (message.role === "tool") return { header: "<｜tool▁output▁begin｜>", body: `${text}<｜tool▁output▁end｜>` };
      throw new UnwritableChat(`messages[${place.index}] is a system message, which DeepSeek takes only at the start.`);
    },
    cue: (messages) =>
      messages.at(-1)?.role === "tool" ? [] : [ASSISTANT, mode === "thinking" ? "<think>" : "</think>"],
    read(sampled, stopped) {
      const isCutInThought = mode === "thinking" && !stopped && !sampled.includes("</think>");
      const { thinking, text } = readReasoning(isCutInThought ? `${sampled}</think>` : sampled);
      const [said = "", ...sections] = text.split(CALLS);
      return toReading(
        { thinking, text: said },
        sections.flatMap((section) => callsInSection(section, CALL, CALL_REST)),
      );
    },
  };
}

function declarations(tools: readonly Tool[], quote: Quote): string {
  if (tools.length === 0) return "";
  const blocks = tools.map(({ function: { name, description = "", parameters = {} } }) =>
    quote(`### ${name}\nDescription: ${description}\n\nParameters: ${dumps(parameters)}`),
  );
  return `

## Tools
You have access to the following tools:

${blocks.join("\n")}

IMPORTANT: ALWAYS adhere to this exact format for tool use:
${callSection(callText("tool_call_name", "tool_call_arguments"))}

Where:
- \`tool_call_name\` must be an exact match to one of the available tools
- \`tool_call_arguments\` must be valid JSON that strictly follows the tool's Parameters Schema
- For multiple tool calls, chain them directly without separators or spaces`;
}
