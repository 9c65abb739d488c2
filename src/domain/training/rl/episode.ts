import type { Message, Tool } from "../../chat/message.ts";
import type { Tokens } from "../../chat/tokens.ts";
import { type TrainOn, trainedMessages } from "../../models/renderers/train-on.ts";
import type { Problem } from "./environment.ts";

/** One reply of the policy. */
export interface Turn {
  /** All that the policy read, from the first token of the chat. */
  readonly observation: Tokens;
  /** What it wrote, with the token that ended it. */
  readonly action: Tokens;
  /** The sampler's, one for each token of the action. */
  readonly logprobs: readonly number[];
  readonly stopReason: "stop" | "length";
  /** The action, parsed. It is one of the episode's `messages`, by identity. */
  readonly reply: Message;
}

/** One attempt at a problem. */
export interface Episode {
  readonly problem: Problem;
  /** Empty only if there is an `error`, or the first prompt left no room for a reply. */
  readonly turns: readonly Turn[];
  /** The whole chat, from the prompt to the last reply. */
  readonly messages: readonly Message[];
  readonly tools: readonly Tool[];
  /** The last reply was cut off, or the chat outgrew `max_length`. */
  readonly truncated: boolean;
  /** The sum of the environment's own rewards, if it gave any. */
  readonly reward?: number;
  /** What the environment threw. Such an episode has no reward. */
  readonly error?: string;
}

/** The episodes of one problem, which are compared with each other. */
export type Group = readonly Episode[];

/** Replies that came with the prompt are not turns, and so are never among these. */
export function trainedTurns({ turns, messages }: Episode, trainOn: TrainOn): Turn[] {
  const trained = trainedMessages(messages, trainOn);
  return turns.filter(({ reply }) => trained[messages.indexOf(reply)]);
}
