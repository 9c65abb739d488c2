import type { Message } from "../../../chat/message.ts";
import type { Tokens } from "../../../chat/tokens.ts";
import { TunesmithError, unlessInvalid } from "../../../errors.ts";
import type { ModelProfile } from "../../model-profile.ts";
import type { ApplyChatTemplate } from "./chat-template.ts";
import {
  ANSWER,
  NAME,
  PLAIN_REPLY,
  QUESTION,
  REASONED_REPLY,
  RESULT,
  replyCalling,
  THOUGHT,
  TOOL,
} from "./sample-replies.ts";

/** The control tokens with which a template ends its turns. */
export interface TurnEnds {
  /** The tokens that end a sampled reply. The first is the template's own, which is often not the tokenizer's EOS. */
  readonly stop: Tokens;
  /** The token that ends a reply in mid-chat. It is not the stop token in OLMo's template. */
  readonly midChat: number;
  /** The token that ends a message's text. It is not the stop token in Inkling's template. */
  readonly text: number | undefined;
  /** What a last reply lacks if the template ends replies only with the next message's header, as GLM's does. */
  readonly omitted?: { readonly afterText: number; readonly afterCalls: number };
}

export function turnEnds(write: ApplyChatTemplate, { tokenizer, eosIds }: ModelProfile): TurnEnds {
  const controlIds = new Set(tokenizer.controlTokens.values());
  const controlsIn = (text = ""): number[] => tokenizer.encode(text).filter((token) => controlIds.has(token));
  const after = (part: string, messages: readonly Message[], prompt: boolean): string | undefined =>
    write([QUESTION, ...messages], { prompt }).split(part)[1];

  const closing = controlsIn(after(ANSWER, [PLAIN_REPLY], false));
  const between = controlsIn(after(ANSWER, [PLAIN_REPLY, QUESTION], true));
  // A token that also separates reasoning from the answer does not end the reply.
  const inside = controlsIn(unlessInvalid(() => after(THOUGHT, [REASONED_REPLY], false))?.split(ANSWER)[0]);
  const endIn = (tokens: Tokens): number | undefined => tokens.find((token) => !inside.includes(token)) ?? tokens[0];

  const written = endIn(closing);
  const end = written ?? between.slice(0, 1).find((token) => eosIds.includes(token));
  if (end === undefined) {
    throw new TunesmithError(
      "unsupported_model",
      "The model's chat template ends a reply with no control token, so it could not learn to stop. Use renderer: role_colon.",
    );
  }
  const ends = { stop: [...new Set([end, ...eosIds])], midChat: endIn(between) ?? end, text: closing[0] };
  if (written !== undefined) return ends;
  const answered = unlessInvalid(() => write([QUESTION, replyCalling({}), RESULT], { prompt: false, tools: [TOOL] }));
  const afterCalls = controlsIn(answered?.split(NAME)[1]).find((token) => eosIds.includes(token)) ?? end;
  return { ...ends, omitted: { afterText: end, afterCalls } };
}
