import { textOf } from "../../../chat/message.ts";
import { stripThinking } from "../../../chat/think-tags.ts";
import type { LoadedChatFormat } from "../../../models/model-format.ts";
import type { TokenizedExample } from "../../../models/renderers/renderer.ts";
import { renderReply } from "../../../models/renderers/rendering.ts";
import type { Answer } from "../../../scoring/scorers/scorer.ts";
import type { Episode } from "../episode.ts";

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

export function isEmpty(episode: Episode): boolean {
  return answerOf(episode).output.trim() === "";
}

/** The chat with the row's target in place of the last reply, as `sft` would train on it. */
export function targetExample(episode: Episode, format: LoadedChatFormat): Promise<TokenizedExample> {
  return format.run(renderReply, answerOf(episode).input, episode.problem.target ?? "", episode.tools);
}
