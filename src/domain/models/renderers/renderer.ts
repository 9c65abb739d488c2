import { type Message, type Tool, thinkingOf } from "../../chat/message.ts";
import type { Tokens } from "../../chat/tokens.ts";
import { TunesmithError } from "../../errors.ts";
import type { TrainOn } from "./train-on.ts";

/** A whole chat as tokens, not yet shifted. */
export interface TokenizedExample {
  readonly tokens: Tokens;
  /** One a token: 1 where the model is taught to write it, otherwise 0. */
  readonly weights: readonly number[];
}

export interface ParsedReply {
  readonly message: Message;
  /** The text of each tool call that was cut off or is not JSON. */
  readonly unparsedToolCalls?: readonly string[];
  /** `eos` is an end of text that is not this format's end of turn; `malformed` is no ending, as in a truncated reply. */
  readonly ending: "stop_sequence" | "eos" | "malformed";
}

/**
 * One chat format on one tokenizer. Control tokens typed into a message stay text, an assistant's think tags aside.
 * A chat that the format cannot express throws `invalid_data`.
 */
export interface Renderer {
  /** What ends a reply, for a sampler. */
  readonly stop: Tokens | readonly string[];
  /** Under `last_assistant_message`, what is trained follows the generation prompt of the messages before it. */
  supervisedExample(messages: readonly Message[], trainOn: TrainOn, tools?: readonly Tool[]): TokenizedExample;
  /** The tokens after which the model writes the next reply. */
  generationPrompt(messages: readonly Message[], tools?: readonly Tool[]): Tokens;
  /** Reads sampled tokens, stop included. Never throws, whatever the model wrote. */
  parseReply(tokens: Tokens): ParsedReply;
}

/** A sound chat with a part that one format has no place for. `createRenderer` adds which renderer has. */
export class UnsupportedChatError extends TunesmithError {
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
