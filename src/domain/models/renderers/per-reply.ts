import type { Message, Tool } from "../../chat/message.ts";
import { TunesmithError } from "../../errors.ts";
import type { Example, Renderer } from "./renderer.ts";
import { type TrainOn, trainedMessages, withoutMarks } from "./train-on.ts";

/**
 * One example for each trained reply, ending with it. Where a format rewrites earlier turns, only this gives every
 * reply the prompt that sampling would.
 */
export function examplesPerReply(
  renderer: Renderer,
  messages: readonly Message[],
  trainOn: TrainOn,
  tools?: readonly Tool[],
): Example[] {
  return trainedMessages(messages, trainOn).flatMap((trained, index) => {
    if (!trained) return [];
    if (messages[index]?.role === "assistant") {
      return [renderer.supervisedExample(withoutMarks(messages.slice(0, index + 1)), "last_assistant_message", tools)];
    }
    throw new TunesmithError(
      "invalid_data",
      `train_on: ${trainOn} trains messages[${index}], which is not a reply. With one example per reply, train only replies.`,
    );
  });
}
