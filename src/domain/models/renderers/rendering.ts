import { type Message, type Tool, textOf, thinkingOf, withThinking } from "../../chat/message.ts";
import { catchTooLong, TextTooLongError, type Tokenizer, type Tokens } from "../../chat/tokens.ts";
import { TunesmithError } from "../../errors.ts";
import type { ModelChatFormat } from "../model-format.ts";
import { type ParsedReply, type Renderer, THINK_TAGS, type TokenizedExample } from "./renderer.ts";
import { type TrainOn, trainedMessages, withoutTrainableFlags } from "./train-on.ts";

/** A prompt's tokens or, if the prompt reaches the limit, a description of its length such as "9000 tokens". */
type RenderedPrompt =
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

/** Renders a chat followed by `reply`, with only that reply's tokens weighted. */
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
 * Renders one example for each trained reply, ending with that reply. If a format rewrites earlier turns, this is the
 * only way to train every reply on the prompt that sampling would use.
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

/** The number of final prompt tokens that can hold an opening think tag and a line break, even at one byte a token. */
const PROMPT_TAIL = 32;

/** What a reply was sampled with. */
export interface ReplyContext {
  readonly renderer: Renderer;
  readonly tokenizer: Tokenizer;
  readonly prompt: Tokens;
  readonly tools?: readonly Tool[] | undefined;
}

/**
 * Parses a sampled reply, taking its prompt into account. If the prompt opened a think block and the reply was cut off
 * before closing it, the renderer alone would mistake the reasoning for an answer.
 */
export function parseSampledReply({ renderer, tokenizer, prompt, tools }: ReplyContext, tokens: Tokens): ParsedReply {
  const parsed = renderer.parseReply(tokens, tools);
  if (parsed.ending !== "malformed" || thinkingOf(parsed.message)) return parsed;
  const { open, close } = renderer.thinkTags ?? THINK_TAGS;
  const startsInThought = tokenizer.decode(prompt.slice(-PROMPT_TAIL)).trimEnd().endsWith(open);
  if (!startsInThought || tokenizer.decode(tokens).includes(close)) return parsed;
  return { ...parsed, message: { role: "assistant", content: withThinking(textOf(parsed.message).trim(), "") } };
}
