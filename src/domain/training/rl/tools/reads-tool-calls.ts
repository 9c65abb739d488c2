import type { Message } from "../../../chat/message.ts";
import { hasCode } from "../../../errors.ts";
import type { Renderer } from "../../../models/renderers/renderer.ts";

const CHAT: readonly Message[] = [
  { role: "user", content: "?" },
  {
    role: "assistant",
    content: "",
    tool_calls: [{ type: "function", id: "functions.f:0", function: { name: "f", arguments: "{}" } }],
  },
];

/** Whether a call that the format writes is read back as one. If not, no tool could ever be called. */
export function readsToolCalls(renderer: Renderer): boolean {
  try {
    const { tokens, weights } = renderer.supervisedExample(CHAT, "last_assistant_message");
    return renderer.parseReply(tokens.filter((_, i) => weights[i])).message.tool_calls !== undefined;
  } catch (error) {
    if (hasCode(error, "invalid_data")) return false;
    throw error;
  }
}
