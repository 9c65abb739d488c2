import { type Message, type ToolCall, textOf } from "../../domain/chat/message.ts";
import { isRecord } from "../../domain/collections.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { parseJson } from "../../domain/text/json.ts";

export interface MergedMessageTurn<Part> {
  readonly fromModel: boolean;
  readonly parts: Part[];
}

/** Joins the system messages, for providers that take the system prompt separately from the chat. */
export function systemPrompt(messages: readonly Message[]): string | undefined {
  const system = messages.filter(({ role }) => role === "system");
  return system.map(textOf).join("\n\n") || undefined;
}

/** Merges consecutive messages into alternating turns, so that the results of parallel tool calls are sent together. */
export function turnsOf<Part>(
  messages: readonly Message[],
  partsOf: (message: Message) => Part[],
): MergedMessageTurn<Part>[] {
  const turns: MergedMessageTurn<Part>[] = [];
  for (const message of messages.filter(({ role }) => role !== "system")) {
    const turn = { fromModel: message.role === "assistant", parts: partsOf(message) };
    const last = turns.at(-1);
    if (last?.fromModel === turn.fromModel) last.parts.push(...turn.parts);
    else if (turn.parts.length > 0) turns.push(turn);
  }
  return turns;
}

export function argumentsOf({ function: called }: ToolCall): Record<string, unknown> {
  const parsed = parseJson(called.arguments || "{}");
  if (isRecord(parsed)) return parsed;
  throw new TunesmithError("invalid_data", `The arguments of the call to "${called.name}" must be a JSON object.`);
}
