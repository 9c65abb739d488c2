import type { Message, Tool } from "../../chat/message.ts";
import type { Tokens } from "../../chat/tokens.ts";
import type { TrainOn } from "./train-on.ts";

/** A whole chat as tokens, not yet shifted. */
export interface Example {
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
  supervisedExample(messages: readonly Message[], trainOn: TrainOn, tools?: readonly Tool[]): Example;
  /** The tokens after which the model writes the next reply. */
  generationPrompt(messages: readonly Message[], tools?: readonly Tool[]): Tokens;
  /** Reads sampled tokens, stop included. Never throws, whatever the model wrote. */
  parseReply(tokens: Tokens): ParsedReply;
}
