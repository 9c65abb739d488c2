import { type Message, type Tool, textOf } from "../../chat/message.ts";
import { stripThinking } from "../../chat/think-tags.ts";
import type { Tokens } from "../../chat/tokens.ts";
import type { LoadedChatFormat } from "../../models/model-format.ts";
import type { TokenizedExample } from "../../models/renderers/renderer.ts";
import { renderReply } from "../../models/renderers/rendering.ts";
import { type TrainOn, trainedMessages } from "../../models/renderers/train-on.ts";
import type { Answer } from "../../scoring/scorers/scorer.ts";
import type { Problem } from "./environments/environment.ts";

/** One reply of the policy within an episode, with the prompt that it answered. */
export interface EpisodeTurn {
  /** All the tokens that the policy read, from the start of the chat. */
  readonly observation: Tokens;
  /** The tokens that the policy sampled, including the stop token. */
  readonly action: Tokens;
  /** The sampler's logprob for each token of the action. */
  readonly logprobs: readonly number[];
  readonly stopReason: "stop" | "length";
  /** The action parsed as a message. The same object is in the episode's `messages`. */
  readonly reply: Message;
}

/** One rollout of the policy on a problem, from the prompt to the last reply. */
export interface Episode {
  readonly problem: Problem;
  /** The policy's turns. There are none only if there is an `error`, or the first prompt left no room for a reply. */
  readonly turns: readonly EpisodeTurn[];
  /** The whole chat, from the prompt to the last reply. */
  readonly messages: readonly Message[];
  readonly tools: readonly Tool[];
  /** Whether the last reply was cut off, or the chat grew longer than `max_length`. */
  readonly truncated: boolean;
  /** The sum of the environment's own rewards, if it gave any. */
  readonly reward?: number;
  /** The message of an error that the environment threw. An episode with an error has no reward. */
  readonly error?: string;
}

/** The episodes of one problem, which are compared with each other. */
export type EpisodeGroup = readonly Episode[];

/** Returns the turns that `train_on` selects. Assistant messages that came with the prompt are never among them. */
export function trainedTurns({ turns, messages }: Episode, trainOn: TrainOn): EpisodeTurn[] {
  const trained = trainedMessages(messages, trainOn);
  return turns.filter(({ reply }) => trained[messages.indexOf(reply)]);
}

/** Converts an episode into a scorer's input: the last reply without its reasoning, and the chat before that reply. */
export function answerOf({ problem, messages, turns }: Episode): Answer {
  const reply = turns.at(-1)?.reply;
  return {
    input: reply ? messages.slice(0, messages.lastIndexOf(reply)) : messages,
    output: reply ? stripThinking(textOf(reply)) : "",
    targets: [problem.target ?? []].flat(),
    ...(reply?.tool_calls && { tool_calls: reply.tool_calls }),
    ...(problem.targetCalls && { target_calls: problem.targetCalls }),
    choices: [],
    values: problem.row.values,
  };
}

/** Tokenizes an episode's chat with the row's target in place of the last reply, as an SFT run would train on it. */
export function targetExample(episode: Episode, format: LoadedChatFormat): Promise<TokenizedExample> {
  return format.run(renderReply, answerOf(episode).input, episode.problem.target ?? "", episode.tools);
}
