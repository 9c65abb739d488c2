import type { Message, Tool } from "../../chat/message.ts";
import type { ParsedReply } from "./renderer.ts";

/** Keeps control tokens that are spelled in a text from becoming real. Formats apply it to all that a user gave. */
export type QuoteControlTokens = (typed: string) => string;

/** Training on a message covers its body. No token spans a reply's header and body, as none can in sampling. */
export interface RenderedTurn {
  readonly header: string;
  readonly body: string;
}

export interface OpeningTurn extends RenderedTurn {
  /** Whether `all_user_and_system_messages` trains it. */
  readonly isSystem: boolean;
}

/** Where a message stands in its chat. */
export interface MessageContext {
  readonly messages: readonly Message[];
  readonly tools: readonly Tool[];
  readonly index: number;
  /** No turn is written before it. */
  readonly isFirst: boolean;
  /** It ends an example. No message of a generation prompt does. */
  readonly isLast: boolean;
  /** It comes after the last reply of the prompt that called no tool. */
  readonly followsLastAnswer: boolean;
}

export type ParsedMessage = Omit<ParsedReply, "ending">;

/**
 * One model family's way of writing a chat, as text. `FormatRenderer` does the tokens and the masks.
 * A part of a chat that the format has no place for throws `UnwritableChat`.
 */
export interface ChatFormat {
  /** The control tokens that the tokenizer must have, beside `stop`. */
  readonly markers: readonly string[];
  readonly bos?: string;
  readonly stop: readonly string[];
  /** A stop token that this one follows does not end the reply. */
  readonly continuation?: string;
  /** The generation prompt closes the think block, so the reply cannot reason. */
  readonly forbidsThinking?: boolean;
  /** The turns that stand for a leading system message, already quoted, and the tool declarations. */
  opening(system: string | undefined, tools: readonly Tool[], messages: readonly Message[]): OpeningTurn[];
  turn(message: Message, place: MessageContext): RenderedTurn;
  /** The pieces that ask for a reply to these messages. */
  generationPrefix(messages: readonly Message[], isFirst: boolean): string[];
  /** Where the turn that follows these messages began. By default, after the last user message. */
  turnStart?(messages: readonly Message[]): number;
  /** Reads a reply without its stop token. Only real control tokens are spelled in `text`. */
  parseReply(text: string, stopped: boolean): ParsedMessage;
}
