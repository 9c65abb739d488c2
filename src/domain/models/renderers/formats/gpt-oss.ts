import { type Message, textOf, thinkingOf } from "../../../chat/message.ts";
import type { ChatFormat, MessageContext, ParsedMessage, QuoteControlTokens, RenderedTurn } from "../chat-format.ts";
import { dumps } from "../python.ts";
import { answeredCall, argumentsJson, type RawToolCall, toParsedMessage } from "../tool-calls.ts";
import { functionsNamespace } from "./gpt-oss-tools.ts";

const ASSISTANT = "<|start|>assistant";
const TOOL_ROUTING = "Calls to these tools must go to the commentary channel: 'functions'.";

const turn = (role: string, text: string): RenderedTurn => ({
  header: `<|start|>${role}`,
  body: `<|message|>${text}<|end|>`,
});
const instructions = (text: string): string => `# Instructions\n\n${text}\n\n`;

/** OpenAI's Harmony format. If `effort` is given, the chat opens with a system message that states it and the date. */
export function gptOss(
  effort: "low" | "medium" | "high" | undefined,
  quote: QuoteControlTokens,
  date: string,
): ChatFormat {
  function replyBody(reply: Message, { index, isLast, followsLastAnswer }: MessageContext): string {
    const thinking = quote(thinkingOf(reply));
    const text = quote(textOf(reply));
    // The gpt-oss template drops parallel calls after the first. Harmony allows one message each, so all are kept.
    const calls = (reply.tool_calls ?? []).map(
      (call) =>
        ` to=functions.${quote(call.function.name)}<|channel|>commentary json<|message|>${quote(argumentsJson(call, index))}<|call|>`,
    );
    const segments = thinking && followsLastAnswer ? [`<|channel|>analysis<|message|>${thinking}<|end|>`] : [];
    if (calls.length === 0) segments.push(`<|channel|>final<|message|>${text}${isLast ? "<|return|>" : "<|end|>"}`);
    // The template puts text that accompanies a call in the analysis channel, and rejects such text if there is also
    // reasoning. In that case the text goes in Harmony's commentary channel.
    else if (text) segments.push(`<|channel|>${thinking ? "commentary" : "analysis"}<|message|>${text}<|end|>`);
    return [...segments, ...calls].join(ASSISTANT);
  }

  return {
    markers: ["<|start|>", "<|channel|>", "<|message|>", "<|end|>"],
    stop: ["<|return|>", "<|call|>"],
    continuation: "<|start|>",
    opening(system, tools) {
      const routing = tools.length > 0 ? [TOOL_ROUTING] : [];
      const lines = effort ? [systemText(effort, date), ...routing] : routing;
      const declared = tools.length > 0 ? `# Tools\n\n${quote(functionsNamespace(tools))}` : "";
      const developer = (system ? instructions(system) : "") + declared;
      return [
        ...(lines.length > 0 ? [{ ...turn("system", lines.join("\n")), isSystem: false }] : []),
        ...(developer ? [{ ...turn("developer", developer), isSystem: system !== undefined }] : []),
      ];
    },
    turn(message, place) {
      if (message.role === "assistant") return { header: ASSISTANT, body: replyBody(message, place) };
      const text = textOf(message);
      if (message.role === "user") return turn("user", quote(text));
      if (message.role === "system") return turn("developer", instructions(quote(text)));
      const name = message.name || answeredCall(place)?.call.function.name || "unknown";
      return {
        header: `<|start|>functions.${quote(name.replace(/^functions\./, ""))} to=assistant`,
        body: `<|channel|>commentary<|message|>${quote(dumps(text))}<|end|>`,
      };
    },
    generationPrefix: () => [ASSISTANT],
    parseReply: read,
  };
}

function read(sampled: string): ParsedMessage {
  if (!/<\|(?:message|channel)\|>|^ to=/.test(sampled)) return toParsedMessage({ thinking: "", text: sampled });
  const said = { thinking: "", text: "" };
  const calls: RawToolCall[] = [];
  for (const raw of sampled.split(/<\|(?:end|call|return)\|>/)) {
    const [header = "", body] = raw.split("<|message|>");
    const recipient = /to=([^\s<]+)/.exec(header)?.[1];
    if (recipient) calls.push({ raw, name: /^functions\.(.+)/.exec(recipient)?.[1], json: body });
    else said[header.includes("<|channel|>analysis") ? "thinking" : "text"] += body ?? "";
  }
  return toParsedMessage(said, calls);
}

function systemText(effort: string, date: string): string {
  return `You are ChatGPT, a large language model trained by OpenAI.
Knowledge cutoff: 2024-06
Current date: ${date}

Reasoning: ${effort}

# Valid channels: analysis, commentary, final. Channel must be included for every message.`;
}
