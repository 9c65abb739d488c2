import { type Message, type ToolCall, textOf } from "../../../chat/message.ts";
import { JSON_TOKEN } from "../../../data/datasets/exact-json.ts";
import { parseJson } from "../../../text/json.ts";
import type { ChatFormat, MessageContext, QuoteControlTokens, RenderedTurn } from "../chat-format.ts";
import { dumpsSorted, memberText } from "../python.ts";
import { splitThinking } from "../reasoning.ts";
import { UnsupportedChatError } from "../renderer.ts";
import { answeredCall, argumentsJson, type RawToolCall, toParsedMessage } from "../tool-calls.ts";

const END = "<|end_of_msg|>";
const CALL = /^ tool="([^"]*)"[^<]*<\|sep\|>(.*?)<\|close\|>call<\|sep\|>/s;
const ARGUMENT = /<\|open\|>argument key="([^"]*)" type="(\w+)"<\|sep\|>(.*?)<\|close\|>argument<\|sep\|>/gs;

type Attributes = Readonly<Record<string, string | number>>;

interface KimiK3Options {
  readonly thinks?: boolean;
  /** The effort that the prompt states, if any. */
  readonly effort?: "low" | "high" | "max";
}

/** The Kimi K3 format, which is like XML with control tokens for brackets. The model ships no template for it. */
export function kimiK3({ thinks = true, effort }: KimiK3Options, quote: QuoteControlTokens): ChatFormat {
  function open(tag: string, attributes: Attributes = {}): string {
    const written = Object.entries(attributes).map(
      ([key, value]) => ` ${key}="${quote(String(value).replaceAll("&", "&amp;").replaceAll('"', "&quot;"))}"`,
    );
    return `<|open|>${tag}${written.join("")}<|sep|>`;
  }
  const element = (tag: string, body: string, attributes?: Attributes): string =>
    open(tag, attributes) + body + close(tag);
  const turn = (attributes: Attributes, body: string): RenderedTurn => ({
    header: open("message", attributes),
    body: body + close("message") + END,
  });
  const replyHeader = open("message", { role: "assistant" }) + open(thinks ? "think" : "response");

  function writeCall(call: ToolCall, position: number, index: number): string {
    const json = argumentsJson(call, index);
    if (!json.startsWith("{"))
      throw new UnsupportedChatError(`messages[${index}] has arguments that are not an object.`);
    const args = Object.entries(JSON.parse(json)).map(([key, value]) => {
      const type = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
      const text = typeof value === "string" ? value : (memberText(json, key)?.match(JSON_TOKEN) ?? []).join("");
      return element("argument", quote(text), { key, type });
    });
    return element("call", args.join(""), { tool: call.function.name, index: position + 1 });
  }

  function writeReply(reply: Message, { index, isLast }: MessageContext): RenderedTurn {
    const { thinking, text } = splitThinking(reply, quote);
    if (thinking.trim() && isLast && !thinks) {
      throw new UnsupportedChatError(`messages[${index}] has reasoning, but this renderer turns thinking off.`);
    }
    const calls = (reply.tool_calls ?? []).map((call, position) => writeCall(call, position, index)).join("");
    const lead = thinks ? thinking + close("think") + open("response") : "";
    const body = lead + text + close("response") + (calls && element("tools", calls));
    return { ...turn({}, body), header: replyHeader };
  }

  return {
    markers: ["<|open|>", "<|close|>", "<|sep|>"],
    stop: [END],
    thinkTags: { open: open("think"), close: close("think") },
    opening(system, tools) {
      const declared = `# Tools\nHere are the available tools, described in JSONSchema.\n\n\`\`\`json\n${quote(dumpsSorted(tools))}\n\`\`\``;
      const stated = `\`thinking_effort\` guides on how much to think in your thinking channel (not including the response channel), supported values include \`low\`, \`medium\`, \`high\`, and \`max\`.\nNow the system is invoked with \`thinking_effort=${effort}\`.`;
      return [
        ...(tools.length > 0 ? [{ ...turn({ role: "system", type: "tool-declare" }, declared), isSystem: false }] : []),
        ...(effort ? [{ ...turn({ role: "system", type: "thinking-effort" }, stated), isSystem: false }] : []),
        ...(system === undefined ? [] : [{ ...turn({ role: "system" }, system), isSystem: true }]),
      ];
    },
    turn(message, place) {
      const { role } = message;
      if (role === "assistant") return writeReply(message, place);
      if (role !== "tool") return turn({ role }, quote(textOf(message)));
      const answered = answeredCall(place);
      if (!answered) throw new UnsupportedChatError(`messages[${place.index}] is the result of no call.`);
      return turn({ role, tool: answered.call.function.name, index: answered.position + 1 }, quote(textOf(message)));
    },
    generationPrefix: () => [replyHeader],
    parseReply(sampled) {
      // The prompt opened the first element, and each element's text ends at the next control token.
      const [first = ""] = sampled.split(/<\|(?:open|close)\|>/);
      const [, response = ""] = /<\|open\|>response<\|sep\|>(.*?)(?:<\|(?:open|close)\|>|$)/s.exec(sampled) ?? [];
      const calls = sampled.split("<|open|>call").slice(1).map(readCall);
      return toParsedMessage(thinks ? { thinking: first, text: response } : { thinking: "", text: first }, calls);
    },
  };
}

function close(tag: string): string {
  return `<|close|>${tag}<|sep|>`;
}

function readCall(block: string): RawToolCall {
  const unescaped = (text = ""): string => text.replaceAll("&quot;", '"').replaceAll("&amp;", "&");
  const [, name, body = ""] = CALL.exec(block) ?? [];
  const members = Array.from(body.matchAll(ARGUMENT), ([, key, type, value = ""]) => {
    const isText = type === "string" || parseJson(value) === undefined;
    return `${JSON.stringify(unescaped(key))}: ${isText ? JSON.stringify(value) : value}`;
  });
  const isWhole = !body.replace(ARGUMENT, "").trim();
  return { raw: `<|open|>call${block}`, name: unescaped(name), json: isWhole ? `{${members.join(", ")}}` : undefined };
}
