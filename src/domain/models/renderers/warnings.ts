import { type Message, type Tool, textOf, thinkingOf } from "../../chat/message.ts";
import { extractThinking } from "../../chat/think-tags.ts";
import { sharedPrefixLength } from "../../chat/tokens.ts";
import { hasCode, unlessInvalid } from "../../errors.ts";
import type { ModelChatFormat } from "../model-format.ts";
import type { ModelProfile } from "../model-profile.ts";
import { defaultRendererName } from "./default-renderer.ts";
import type { Renderer } from "./renderer.ts";
import { createRenderer, type RendererName } from "./renderers.ts";
import { type TrainOn, trainedMessages } from "./train-on.ts";

interface ChatWithTools {
  readonly messages: readonly Message[];
  readonly tools?: readonly Tool[] | undefined;
}

/** The most chats to probe. Each probe renders a chat twice, and a dataset's chats tend to be alike. */
const CHATS_PROBED = 50;

/** Warns about renderer settings that are allowed but are probably a mistake for this model and these chats. */
export function formatWarnings(
  { rendererName: name, profile: model, source }: Pick<ModelChatFormat, "rendererName" | "profile" | "source">,
  { trainOn, perReply }: { trainOn: TrainOn; perReply?: boolean },
  chats: readonly ChatWithTools[],
): string[] {
  const usual = defaultRendererName(model, source);
  const warnings: string[] = [];
  if (usual === "role_colon" && name !== usual) {
    warnings.push(
      `This looks like a base model. It was not trained on the markers of ${name}, and adapters rarely teach it to end a turn. Use renderer: role_colon, or the chat model.`,
    );
  }
  if (usual !== "role_colon" && name === "role_colon" && !refusesAny(usual, model, chats)) {
    warnings.push(`This is a chat model, and role_colon is not the format that it learnt. Use renderer: ${usual}.`);
  }
  const anyReply = (test: (reply: Message) => string): boolean =>
    chats.some(({ messages }) => messages.some((message) => isReply(message) && test(message)));
  if (/disable_thinking$|^deepseekv3$/.test(name) && anyReply((reply) => thinkingOf(reply) || taggedThinking(reply))) {
    warnings.push(
      `Some replies have reasoning, but ${name} turns thinking off. Strip it, or use the renderer that thinks.`,
    );
  }
  if (name.startsWith("gpt_oss") && anyReply(taggedThinking)) {
    warnings.push(
      `Some replies reason in think tags, which ${name} trains as the answer. Move the reasoning to reasoning_content.`,
    );
  }
  const renderer = createRenderer(name, model);
  const probed = chats.filter(({ messages }) => messages.filter(isReply).length > 1).slice(0, CHATS_PROBED);
  // A chat that cannot be rendered is skipped here, and reported later with its row number.
  if (!perReply && probed.some((chat) => unlessInvalid(() => rewritesTrainedReply(renderer, chat, trainOn)))) {
    warnings.push(
      `${name} writes a reply differently once more messages follow it, so earlier replies are not trained as they are sampled. Make one example per reply, or use train_on: last_assistant_message.`,
    );
  }
  return warnings;
}

/** Whether the default renderer rejects any of the chats, in which case its error may have advised role_colon. */
function refusesAny(usual: RendererName, model: ModelProfile, chats: readonly ChatWithTools[]): boolean {
  try {
    const renderer = createRenderer(usual, model);
    for (const { messages, tools } of chats) renderer.supervisedExample(messages, "last_assistant_message", tools);
    return false;
  } catch (error) {
    if (hasCode(error, "invalid_data", "unsupported_model")) return true;
    throw error;
  }
}

function taggedThinking(reply: Message): string {
  return extractThinking(textOf(reply)).thinking;
}

function isReply({ role }: Message): boolean {
  return role === "assistant";
}

/** Whether a trained reply renders differently once more messages follow it. This works for any template. */
function rewritesTrainedReply(renderer: Renderer, { messages, tools }: ChatWithTools, trainOn: TrainOn): boolean {
  const trained = trainedMessages(messages, trainOn);
  const first = messages.findIndex((message, i) => trained[i] && isReply(message));
  if (first < 0) return false;
  const alone = renderer.supervisedExample(messages.slice(0, first + 1), "last_assistant_message", tools);
  const whole = renderer.supervisedExample(messages, trainOn, tools);
  // role_colon's stop text is the user header, so the tokens differ harmlessly if another role speaks next.
  const overlap = typeof renderer.stop[0] === "string" && messages[first + 1]?.role !== "user";
  return !overlap && sharedPrefixLength(alone.tokens, whole.tokens) <= alone.weights.lastIndexOf(1);
}
