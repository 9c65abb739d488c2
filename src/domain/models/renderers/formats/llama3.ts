import { z } from "zod";
import { type Message, type Tool, textOf, thinkingOf } from "../../../chat/message.ts";
import { parseJson } from "../../../text/json.ts";
import type { ModelProfile } from "../../model-profile.ts";
import type { ChatFormat, ParsedMessage, QuoteControlTokens, RenderedTurn } from "../chat-format.ts";
import { strftime } from "../prompt-date.ts";
import { dumps, dumpsIndented, memberText, strip } from "../python.ts";
import { UnsupportedChatError } from "../renderer.ts";
import { argumentsJson, toParsedMessage } from "../tool-calls.ts";

const END = "<|eot_id|>";
/** Llama 3.1 may end a tool call with this token, although its template never writes it. */
const END_OF_CALL = "<|eom_id|>";
const callSchema = z.strictObject({
  type: z.literal("function").optional(),
  name: z.string(),
  parameters: z.record(z.string(), z.unknown()),
});

const header = (role: string): string => `<|start_header_id|>${role}<|end_header_id|>\n\n`;
const turn = (role: string, text: string, lead = ""): RenderedTurn => ({
  header: header(role) + lead,
  body: text + END,
});
const noPlaceFor = (part: string): Error => new UnsupportedChatError(`This model's format has no place for ${part}.`);

/**
 * The Llama 3 format. Version 3.1 adds tools and a date in the system message. The date is today's if the model's
 * template uses `strftime_now`, and otherwise fixed.
 */
export function llama3(
  version: "3" | "3.1",
  quote: QuoteControlTokens,
  date: string,
  { chatTemplate, tokenizer }: ModelProfile,
): ChatFormat {
  const template = chatTemplate?.default ?? "";
  const hasTools = version === "3.1";
  const today = template.includes("strftime_now") ? strftime(date, "%d %b %Y") : "26 Jul 2024";
  const dates = `Cutting Knowledge Date: December 2023\nToday Date: ${today}\n\n`;

  function replyText(reply: Message, index: number): string {
    const text = strip(textOf(reply));
    const [call, another] = reply.tool_calls ?? [];
    if (thinkingOf(reply)) throw noPlaceFor(`the reasoning of messages[${index}]`);
    if (!call) return text;
    if (!hasTools) throw noPlaceFor(`the tool calls of messages[${index}]`);
    if (another) throw noPlaceFor(`the parallel tool calls of messages[${index}]`);
    if (text) throw noPlaceFor(`the text beside the tool call of messages[${index}]`);
    return `{"name": ${dumps(call.function.name)}, "parameters": ${argumentsJson(call, index)}}`;
  }

  return {
    markers: ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>"],
    bos: "<|begin_of_text|>",
    stop: hasTools && tokenizer.controlTokens.has(END_OF_CALL) ? [END, END_OF_CALL] : [END],
    opening(system, tools, messages) {
      if (tools.length > 0 && !hasTools) throw noPlaceFor("the tool declarations");
      if (tools.length > 0 && messages[system === undefined ? 0 : 1]?.role !== "user") {
        throw noPlaceFor("the tool declarations, unless a user speaks first");
      }
      if (!hasTools && system === undefined) return [];
      const lead = hasTools ? (tools.length > 0 ? "Environment: ipython\n" : "") + dates : "";
      return [{ ...turn("system", strip(system ?? ""), lead), isSystem: system !== undefined }];
    },
    turn(message, { messages, index, tools }) {
      if (message.role === "assistant") return turn("assistant", quote(replyText(message, index)));
      if (message.role === "tool" && hasTools) return turn("ipython", quote(dumps(textOf(message))));
      const declares = tools.length > 0 && index === (messages[0]?.role === "system" ? 1 : 0);
      return turn(message.role, quote(strip(textOf(message))), declares ? quote(declarations(tools)) : "");
    },
    generationPrefix: () => [header("assistant")],
    parseReply: (text) => (hasTools && readCall(text)) || toParsedMessage({ thinking: "", text }),
  };
}

/** Parses a Llama tool call, which has no marker token: the whole reply is the call's JSON. */
function readCall(raw: string): ParsedMessage | undefined {
  const json = raw.replace(/^<\|python_tag\|>/, "");
  const call = callSchema.safeParse(parseJson(json)).data;
  return (
    call &&
    toParsedMessage({ thinking: "", text: "" }, [{ raw, name: call.name, json: memberText(json, "parameters") }])
  );
}

function declarations(tools: readonly Tool[]): string {
  return `Given the following functions, please respond with a JSON for a function call with its proper arguments that best answers the given prompt.

Respond in the format {"name": function name, "parameters": dictionary of argument name and its value}.Do not use variables.

${tools.map((tool) => `${dumpsIndented(tool, 4)}\n\n`).join("")}`;
}
