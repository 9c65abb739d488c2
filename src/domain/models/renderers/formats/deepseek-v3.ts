import { type Message, type Tool, textOf } from "../../../chat/message.ts";
import type { ChatFormat, MessageContext, QuoteControlTokens, RenderedTurn } from "../chat-format.ts";
import { dumps } from "../python.ts";
import { inThinkTags, readReasoning, splitKeepingTags, splitThinking } from "../reasoning.ts";
import { UnsupportedChatError } from "../renderer.ts";
import { callsInSection, toParsedMessage } from "../tool-calls.ts";

// In these tokens, the bars are U+FF5C and the underscores are U+2581.
const BOS = "<｜begin▁of▁sentence｜>";
const EOS = "<｜end▁of▁sentence｜>";
const USER = "<｜User｜>";
const ASSISTANT = "<｜Assistant｜>";
const CALLS = "<｜tool▁calls▁begin｜>";
const CALL = "<｜tool▁call▁begin｜>";
const CALL_REST = /^(.*?)<｜tool▁sep｜>(.*?)<｜tool▁call▁end｜>/s;

const callText = (name: string, json: string): string => `${CALL}${name}<｜tool▁sep｜>${json}<｜tool▁call▁end｜>`;
const callSection = (calls: string): string => calls && `${CALLS}${calls}<｜tool▁calls▁end｜>`;

/** The DeepSeek V3.1 format. A reply to a tool result continues the same turn, so it has no header. */
export function deepseekV3(mode: "thinking" | "plain", quote: QuoteControlTokens): ChatFormat {
  function replyTurn(reply: Message, { messages, index, isLast }: MessageContext): RenderedTurn {
    const calls = callSection(
      (reply.tool_calls ?? [])
        .map((call) => callText(quote(call.function.name), quote(call.function.arguments)))
        .join(""),
    );
    const ending = calls + EOS;
    const followsTool = messages[index - 1]?.role === "tool";
    const { thinking, text } = splitThinking(reply, quote);
    if (isLast && !followsTool) {
      if (mode === "thinking") return { header: ASSISTANT, body: `<think>${thinking}</think>${text}${ending}` };
      if (!thinking.trim()) return { header: `${ASSISTANT}</think>`, body: text + ending };
      throw new UnsupportedChatError(`messages[${index}] has reasoning, but this renderer turns thinking off.`);
    }
    // DeepSeek's template removes reasoning from an earlier reply, unless the reply calls a tool or follows a result.
    const earlier = calls || followsTool ? splitKeepingTags(reply, quote).text : text;
    const said = isLast ? inThinkTags(splitKeepingTags(reply, quote)) : earlier;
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
      throw new UnsupportedChatError(
        `messages[${place.index}] is a system message, which DeepSeek takes only at the start.`,
      );
    },
    generationPrefix: (messages) =>
      messages.at(-1)?.role === "tool" ? [] : [ASSISTANT, mode === "thinking" ? "<think>" : "</think>"],
    parseReply(sampled, stopped) {
      const isCutInThought = mode === "thinking" && !stopped && !sampled.includes("</think>");
      const { thinking, text } = readReasoning(isCutInThought ? `${sampled}</think>` : sampled);
      const [said = "", ...sections] = text.split(CALLS);
      return toParsedMessage(
        { thinking, text: said },
        sections.flatMap((section) => callsInSection(section, CALL, CALL_REST)),
      );
    },
  };
}

function declarations(tools: readonly Tool[], quote: QuoteControlTokens): string {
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
