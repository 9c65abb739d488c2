import { type Message, textOf, thinkingOf } from "../chat/message.ts";
import { withoutStrict } from "../chat/tool-choice.ts";
import { parseIfJson } from "../data/datasets/exact-json.ts";
import { exampleSettingsSchema, trainableChat } from "../data/datasets/examples.ts";
import type { RowValues } from "../data/datasets/row.ts";
import { toChat } from "../data/datasets/row-chats.ts";
import { unlessInvalid } from "../errors.ts";
import { formatCount } from "../text/quantities.ts";
import { promptOf, type StoredChat } from "./stored-chat.ts";

/** Why a reply does not become a row. Each completes the phrase "3 replies ...". */
const REASONS = {
  length: "cut off by the token limit",
  refusal: "refused, or stopped by a content filter",
  empty: "with no text and no tool call",
  arguments: "with tool arguments that are not JSON",
  chat: "in a chat that training would refuse, such as one with an unanswered tool call",
};
export type SkipReason = keyof typeof REASONS;

const DEFAULT_SETTINGS = exampleSettingsSchema.parse({});

/** Gives, for each of a stored chat's replies, a training row in OpenAI's chat shape or the reason why there is none. */
export function rowsOfChat(chat: StoredChat): (RowValues | SkipReason)[] {
  // An empty system message only turns off the served model's default one.
  const prompt = promptOf(chat).filter((message) => message.role !== "system" || textOf(message) !== "");
  // Earlier replies are whatever the client sent, which may be edited, cut off or already in a row of their own.
  const context = prompt.map((each) => ({
    ...toOpenAiMessage(each),
    ...(each.role === "assistant" && { trainable: false }),
  }));
  return chat.replies.map(({ message, finish_reason }) => {
    if (finish_reason === "length" || finish_reason === "refusal") return finish_reason;
    if (!message.tool_calls && textOf(message).trim() === "") return "empty";
    if (message.tool_calls?.some(({ function: call }) => parseIfJson(call.arguments) === call.arguments)) {
      return "arguments";
    }
    const values = {
      messages: [...context, toOpenAiMessage(message)],
      ...(chat.tools.length > 0 && { tools: chat.tools.map(withoutStrict) }),
      chat_id: chat.id,
    };
    const row = { line: 1, values };
    return unlessInvalid(() => trainableChat(row, toChat(row, {}), DEFAULT_SETTINGS)) ? values : "chat";
  });
}

export function describeSkipped(counts: ReadonlyMap<SkipReason, number>): string[] {
  return Array.from(
    counts,
    ([reason, count]) => `Left out ${formatCount(count)} ${count === 1 ? "reply" : "replies"} ${REASONS[reason]}.`,
  );
}

/** A message as OpenAI-compatible servers write it, with its reasoning beside its text. */
export function toOpenAiMessage(
  message: Message,
): Omit<Message, "content" | "trainable"> & { content: string; reasoning_content?: string } {
  const { trainable: _, ...fields } = message;
  const reasoning_content = thinkingOf(message);
  return { ...fields, content: textOf(message), ...(reasoning_content && { reasoning_content }) };
}
