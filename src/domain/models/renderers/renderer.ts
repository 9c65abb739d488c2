import { type Message, type Tool, thinkingOf } from "../../chat/message.ts";
import type { Tokens } from "../../chat/tokens.ts";
import { TunesmithError } from "../../errors.ts";
import type { TrainOn } from "./train-on.ts";

/** A tokenized chat with its loss mask, before the shift into inputs and targets. */
export interface TokenizedExample {
  readonly tokens: Tokens;
  /** One weight for each token: 1 if the token is trained on, and otherwise 0. */
  readonly weights: readonly number[];
}

export interface ParsedReply {
  readonly message: Message;
  /** The text of each tool call that was cut off or is not JSON. */
  readonly unparsedToolCalls?: readonly string[];
  /** How the reply ended: at the format's stop, at another end-of-text token (`eos`), or not at all (`malformed`). */
  readonly ending: "stop_sequence" | "eos" | "malformed";
}

/** The texts that a format puts around a reply's reasoning. */
export interface ThinkTags {
  readonly open: string;
  readonly close: string;
}

export const THINK_TAGS: ThinkTags = { open: "<think>", close: "</think>" };

/**
 * Converts between chats and tokens for one chat format and tokenizer. Control tokens inside a message are encoded as
 * plain text, except an assistant's think tags. A chat that the format cannot express throws `invalid_data`.
 */
export interface Renderer {
  /** The tokens or strings at which a sampler should stop. */
  readonly stop: Tokens | readonly string[];
  /** `THINK_TAGS` by default. */
  readonly thinkTags?: ThinkTags | undefined;
  /** The texts that divide a reply into its parts, for a format that has others than think tags and `<tool_call>`. */
  readonly markers?: readonly string[] | undefined;
  /** Renders a training example. Under `last_assistant_message`, it is the generation prompt plus the trained reply. */
  supervisedExample(messages: readonly Message[], trainOn: TrainOn, tools?: readonly Tool[]): TokenizedExample;
  /** The tokens after which the model writes the next reply. */
  generationPrompt(messages: readonly Message[], tools?: readonly Tool[]): Tokens;
  /**
   * Parses sampled tokens, including the stop token. Never throws, whatever the model wrote. Some formats write the
   * string "7" and the number 7 alike, and `tools` tells which of them an argument is.
   */
  parseReply(tokens: Tokens, tools?: readonly Tool[]): ParsedReply;
}

/** A valid chat has content that this format cannot express. `createRenderer` adds the name of a renderer that can. */
export class UnsupportedChatError extends TunesmithError {
  constructor(message: string, options?: { cause: unknown }) {
    super("invalid_data", message, options);
  }
}

/** Throws if a message that is not from the assistant has reasoning or tool calls, which no format supports. */
export function checkRoles(messages: readonly Message[]): void {
  for (const [index, message] of messages.entries()) {
    if (message.role === "assistant" || !(message.tool_calls?.length || thinkingOf(message))) continue;
    throw new TunesmithError(
      "invalid_data",
      `messages[${index}] has thinking or tool calls, but its role is ${message.role}. Move them to a reply.`,
    );
  }
}
