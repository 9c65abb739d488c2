import { type Message, thinkingOf } from "../../chat/message.ts";
import { TunesmithError } from "../../errors.ts";

/** A sound chat with a part that one format has no place for. `createRenderer` adds which renderer has. */
export class UnwritableChat extends TunesmithError {
  constructor(message: string, options?: { cause: unknown }) {
    super("invalid_data", message, options);
  }
}

/** No format writes reasoning or calls for anyone but the assistant. */
export function checkRoles(messages: readonly Message[]): void {
  for (const [index, message] of messages.entries()) {
    if (message.role === "assistant" || !(message.tool_calls?.length || thinkingOf(message))) continue;
    throw new TunesmithError(
      "invalid_data",
      `messages[${index}] has thinking or tool calls, but its role is ${message.role}. Move them to a reply.`,
    );
  }
}
