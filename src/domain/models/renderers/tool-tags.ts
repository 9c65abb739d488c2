import { z } from "zod";
import type { Message, Tool } from "../../chat/message.ts";
import { parseJson } from "../../text/json.ts";
import type { QuoteControlTokens } from "./chat-format.ts";
import { dumps, memberText } from "./python.ts";
import { argumentsJson, type RawToolCall } from "./tool-calls.ts";

// Qwen's tool syntax, which is JSON between XML tags. The tags need not be tokens, so any model can learn it.

const CALL = /\n?<tool_call>(.*?)(<\/tool_call>|(?=<tool_call>)|$)/gs;
const callSchema = z.object({ name: z.string(), arguments: z.record(z.string(), z.unknown()) });

export function withTaggedTools(system: string | undefined, tools: readonly Tool[], quote: QuoteControlTokens): string {
  return `${system === undefined ? "" : `${system}\n\n`}# Tools

You may call one or more functions to assist with the user query.

You are provided with function signatures within <tools></tools> XML tags:
<tools>
${tools.map((tool) => quote(dumps(tool))).join("\n")}
</tools>

For each function call, return a json object with function name and arguments within <tool_call></tool_call> XML tags:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call>`;
}

/** Renders the tool calls of the reply at `index`, or an empty string if the reply has none. */
export function taggedCalls({ tool_calls = [] }: Message, index: number, quote: QuoteControlTokens): string {
  return tool_calls
    .map((call) => `{"name": ${dumps(call.function.name)}, "arguments": ${argumentsJson(call, index)}}`)
    .map((json) => `<tool_call>\n${quote(json)}\n</tool_call>`)
    .join("\n");
}

export function taggedResult(text: string): string {
  return `<tool_response>\n${text}\n</tool_response>`;
}

/** Separates the tool calls in a sampled reply from its text. */
export function readTaggedCalls(sampled: string): { text: string; calls: RawToolCall[] } {
  const calls = Array.from(sampled.matchAll(CALL), ([raw, json = "", closed]) => {
    const call = closed ? callSchema.safeParse(parseJson(json)).data : undefined;
    return { raw: raw.trim(), name: call?.name, json: call && memberText(json, "arguments") };
  });
  return { text: sampled.replace(CALL, ""), calls };
}
