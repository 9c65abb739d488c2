import { z } from "zod";
import type { Message } from "../../chat/message.ts";
import { TunesmithError } from "../../errors.ts";

export const trainOnSchema = z.enum([
  "all_assistant_messages",
  "last_assistant_message",
  "last_assistant_turn",
  "all_messages",
  "all_tokens",
  "all_user_and_system_messages",
  "customized",
]);
export type TrainOn = z.infer<typeof trainOnSchema>;

export function afterLastUser(messages: readonly Message[]): number {
  return messages.findLastIndex(({ role }) => role === "user") + 1;
}

/** Whether each message's body is trained on. `trainable` overrides `trainOn`. `all_tokens` also trains headers. */
export function trainedMessages(
  messages: readonly Message[],
  trainOn: TrainOn,
  turnStart = afterLastUser(messages.slice(0, -1)),
): boolean[] {
  const rules: Record<TrainOn, (message: Message, index: number) => boolean> = {
    all_assistant_messages: ({ role }) => role === "assistant",
    last_assistant_message: ({ role }, index) => role === "assistant" && index === messages.length - 1,
    last_assistant_turn: ({ role }, index) => role === "assistant" && index >= turnStart,
    all_messages: () => true,
    all_tokens: () => true,
    all_user_and_system_messages: ({ role }) => role === "user" || role === "system",
    customized: (_, index) => {
      throw new TunesmithError(
        "invalid_data",
        `messages[${index}] has no "trainable". With train_on: customized, set it to true or false on every message.`,
      );
    },
  };
  return messages.map((message, index) => message.trainable ?? rules[trainOn](message, index));
}

/** Removes the `trainable` flags, for a chat that is a prompt or whose trained messages are chosen in another way. */
export function withoutTrainableFlags(messages: readonly Message[]): Message[] {
  return messages.map(({ trainable: _, ...message }) => message);
}
