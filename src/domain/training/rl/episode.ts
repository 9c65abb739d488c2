import { type Message, type Tool, textOf } from "../../chat/message.ts";
import { stripThinking } from "../../chat/think-tags.ts";
import type { Tokens } from "../../chat/tokens.ts";
import type { LoadedChatFormat } from "../../models/model-format.ts";
import type { TokenizedExample } from "../../models/renderers/renderer.ts";
import { renderReply } from "../../models/renderers/rendering.ts";
import { type TrainOn, trainedMessages } from "../../models/renderers/train-on.ts";
import type { Answer } from "../../scoring/scorers/scorer.ts";
import type { Problem } from "./environments/environment.ts";

/** One reply of the policy. */
export interface EpisodeTurn {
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
  readonly turns: readonly EpisodeTurn[];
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
export type EpisodeGroup = readonly Episode[];

/** Replies that came with the prompt are not turns, and so are never among these. */
export function trainedTurns({ turns, messages }: Episode, trainOn: TrainOn): EpisodeTurn[] {
  const trained = trainedMessages(messages, trainOn);
  return turns.filter(({ reply }) => trained[messages.indexOf(reply)]);
}

/** What a scorer may read of an episode: the last reply without its reasoning, and the chat before it. */
export function answerOf({ problem, messages, turns }: Episode): Answer {
  const reply = turns.at(-1)?.reply;
  return {
    input: reply ? messages.slice(0, messages.lastIndexOf(reply)) : messages,
    output: reply ? stripThinking(textOf(reply)) : "",
    targets: [problem.target ?? []].flat(),
    choices: [],
    values: problem.row.values,
  };
}

export function hasEmptyReply(episode: Episode): boolean {
  return answerOf(episode).output.trim() === "";
}

/** The chat with the row's target in place of the last reply, as `sft` would train on it. */
export function targetExample(episode: Episode, format: LoadedChatFormat): Promise<TokenizedExample> {
  return format.run(renderReply, answerOf(episode).input, episode.problem.target ?? "", episode.tools);
}
