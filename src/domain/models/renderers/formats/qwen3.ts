import { type Message, textOf, thinkingOf } from "../../../chat/message.ts";
import type { ChatFormat, MessageContext, QuoteControlTokens } from "../chat-format.ts";
import { inThinkTags, readReasoning, splitKeepingTags, splitThinking } from "../reasoning.ts";
import { toParsedMessage } from "../tool-calls.ts";
import { readTaggedCalls, taggedCalls, taggedResult, withTaggedTools } from "../tool-tags.ts";
import { afterLastUser } from "../train-on.ts";

const END = "<|im_end|>";

const header = (role: string, isFirst: boolean): string => `${isFirst ? "" : "\n"}<|im_start|>${role}\n`;
const trimNewlines = (text: string): string => text.replace(/^\n+|(?<!\n)\n+$/g, "");
const thinkBlock = (thinking: string): string => `<think>\n${trimNewlines(thinking)}\n</think>\n\n`;

export function qwen3(mode: "thinking" | "disable_thinking" | "instruct", quote: QuoteControlTokens): ChatFormat {
  function replyBody(reply: Message, { messages, index, isLast }: MessageContext): string {
    const found = mode === "instruct" ? splitKeepingTags(reply, quote) : splitThinking(reply, quote);
    const wasTagged = mode !== "instruct" && !thinkingOf(reply) && textOf(reply).includes("</think>");
    const text = wasTagged ? found.text.replace(/^\n+/, "") : found.text;
    // Qwen's template adds a think block only after a user message, but with thinking off the prompt always has one.
    const turnStart = afterLastUser(messages);
    const inLastTurn = turnStart > 0 && index >= turnStart;
    const hasThinkBlock =
      (isLast && mode === "disable_thinking") || (mode !== "instruct" && inLastTurn && (isLast || found.thinking));
    const said = hasThinkBlock
      ? thinkBlock(found.thinking) + text.replace(/^\n+/, "")
      : inThinkTags({ thinking: isLast ? found.thinking : "", text });
    const calls = taggedCalls(reply, index, quote);
    return said + (text && calls && "\n") + calls;
  }

  return {
    markers: ["<|im_start|>"],
    stop: [END],
    forbidsThinking: mode === "disable_thinking",
    opening(system, tools) {
      const text = tools.length > 0 ? withTaggedTools(system, tools, quote) : system;
      return text === undefined ? [] : [{ header: header("system", true), body: text + END, isSystem: true }];
    },
    turn(message, place) {
      const { role } = message;
      const { messages, index, isFirst } = place;
      if (role === "assistant") return { header: header(role, isFirst), body: replyBody(message, place) + END };
      const text = quote(textOf(message));
      if (role !== "tool") return { header: header(role, isFirst), body: text + END };
      // Consecutive tool results share one turn.
      return {
        header: messages[index - 1]?.role === "tool" ? "\n" : header("user", isFirst),
        body: taggedResult(text) + (messages[index + 1]?.role === "tool" ? "" : END),
      };
    },
    generationPrefix: (_, isFirst) => [
      header("assistant", isFirst) + (mode === "disable_thinking" ? thinkBlock("") : ""),
    ],
    parseReply(sampled) {
      const { thinking, text: said } = readReasoning(sampled);
      const { text, calls } = readTaggedCalls(said);
      const hasThinkBlock = mode !== "instruct" && said !== sampled;
      return toParsedMessage(
        hasThinkBlock ? { thinking: trimNewlines(thinking), text: text.replace(/^\n+/, "") } : { thinking, text },
        calls,
      );
    },
  };
}
