import type { Message, Tool } from "../../chat/message.ts";
import type { ParsedReply, ThinkTags } from "./renderer.ts";

/** Escapes the control tokens in a text, so that they are encoded as plain text. Formats apply it to all user input. */
export type QuoteControlTokens = (typed: string) => string;

/** The text of one message. Only the body is trained on. As in sampling, no token spans a reply's header and body. */
export interface RenderedTurn {
  readonly header: string;
  readonly body: string;
}

export interface PreambleTurn extends RenderedTurn {
  /** Whether the turn counts as a system message under `train_on: all_user_and_system_messages`. */
  readonly isSystem: boolean;
}

/** A message's position in its chat, which can change how the message is rendered. */
export interface MessageContext {
  readonly messages: readonly Message[];
  readonly tools: readonly Tool[];
  readonly index: number;
  /** Whether the message is the first turn of the rendered text. */
  readonly isFirst: boolean;
  /** Whether the message ends a training example. Always false in a generation prompt. */
  readonly isLast: boolean;
  /** Whether the message comes after the prompt's last reply that has no tool calls. */
  readonly followsLastAnswer: boolean;
}

export type ParsedMessage = Omit<ParsedReply, "ending">;

/**
 * How one model family writes a chat as text. `FormatRenderer` tokenizes the text and builds the loss mask. The methods
 * throw `UnsupportedChatError` for content that the format cannot express.
 */
export interface ChatFormat {
  /** The control tokens that the tokenizer must have, in addition to those in `stop`. */
  readonly markers: readonly string[];
  readonly bos?: string;
  readonly stop: readonly string[];
  /** A control token that, directly after a stop token, means that the reply continues. */
  readonly continuation?: string;
  /** Whether the generation prompt closes the think block, so that the reply cannot contain reasoning. */
  readonly forbidsThinking?: boolean;
  /** The texts around reasoning, if they are not `<think>` and `</think>`. */
  readonly thinkTags?: ThinkTags;
  /** Renders the leading system message, which is already escaped, and the tool declarations. */
  opening(system: string | undefined, tools: readonly Tool[], messages: readonly Message[]): PreambleTurn[];
  turn(message: Message, place: MessageContext): RenderedTurn;
  /** The strings that end a generation prompt, such as the assistant header. Each is tokenized separately. */
  generationPrefix(messages: readonly Message[], isFirst: boolean): string[];
  /** The index of the message that starts the last assistant turn. By default, the one after the last user message. */
  turnStart?(messages: readonly Message[]): number;
  /** Parses a sampled reply, without its stop token. Any control token in `text` was sampled as that token. */
  parseReply(text: string, stopped: boolean): ParsedMessage;
}
