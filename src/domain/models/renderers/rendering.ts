import { type Message, type Tool, textOf, thinkingOf, withThinking } from "../../chat/message.ts";
import { catchTooLong, TextTooLongError, type Tokenizer, type Tokens } from "../../chat/tokens.ts";
import { TunesmithError } from "../../errors.ts";
import type { ModelChatFormat } from "../model-format.ts";
import type { ParsedReply, Renderer, TokenizedExample } from "./renderer.ts";
import { type TrainOn, trainedMessages, withoutTrainableFlags } from "./train-on.ts";

/** A prompt's tokens or, if it has `limit` of them or more, its length in words such as "9000 tokens". */
export type RenderedPrompt =
  { readonly tokens: Tokens; readonly tooLong?: undefined } | { readonly tokens?: undefined; readonly tooLong: string };

export function renderPrompt(
  { renderer }: Pick<ModelChatFormat, "renderer">,
  messages: readonly Message[],
  tools: readonly Tool[] = [],
  limit = Number.POSITIVE_INFINITY,
): RenderedPrompt {
  const tokens = catchTooLong(() => renderer.generationPrompt(messages, tools.length > 0 ? tools : undefined));
  if (tokens instanceof TextTooLongError) return { tooLong: `at least ${tokens.fewestTokens} tokens` };
  return tokens.length < limit ? { tokens } : { tooLong: `${tokens.length} tokens` };
}

/** The chat with one more reply, which alone has weight. */
export function renderReply(
  { renderer }: Pick<ModelChatFormat, "renderer">,
  messages: readonly Message[],
  reply: string,
  tools?: readonly Tool[],
): TokenizedExample {
  return renderer.supervisedExample(
    [...messages, { role: "assistant", content: reply }],
    "last_assistant_message",
    tools,
  );
}

/**
 * One example for each trained reply, ending with it. Where a format rewrites earlier turns, only this gives every
 * reply the prompt that sampling would.
 */
export function examplesPerReply(
  renderer: Renderer,
  messages: readonly Message[],
  trainOn: TrainOn,
  tools?: readonly Tool[],
): TokenizedExample[] {
  return trainedMessages(messages, trainOn).flatMap((trained, index) => {
    if (!trained) return [];
    if (messages[index]?.role === "assistant") {
      return [
        renderer.supervisedExample(
          withoutTrainableFlags(messages.slice(0, index + 1)),
          "last_assistant_message",
          tools,
        ),
      ];
    }
    throw new TunesmithError(
      "invalid_data",
      `train_on: ${trainOn} trains messages[${index}], which is not a reply. With one example per reply, train only replies.`,
    );
  });
}

/** Enough of a prompt's end to hold `<think>` and a line break, at a token a byte. */
const PROMPT_TAIL = 16;

/**
 * Parses what a model wrote after a prompt. A renderer does not see the prompt, so it knows reasoning that began there
 * only by its closing tag, and would take a reply that was cut off before that tag for an answer.
 */
export function parseSampledReply(
  { renderer, tokenizer, prompt }: { renderer: Renderer; tokenizer: Tokenizer; prompt: Tokens },
  tokens: Tokens,
): ParsedReply {
  const parsed = renderer.parseReply(tokens);
  if (parsed.ending !== "malformed" || thinkingOf(parsed.message)) return parsed;
  const startsInThought = /<think>\s*$/.test(tokenizer.decode(prompt.slice(-PROMPT_TAIL)));
  if (!startsInThought || tokenizer.decode(tokens).includes("</think>")) return parsed;
  return { ...parsed, message: { role: "assistant", content: withThinking(textOf(parsed.message).trim(), "") } };
}
