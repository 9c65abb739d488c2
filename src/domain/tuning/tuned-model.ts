import type { Message } from "../chat/message.ts";
import { textOf } from "../chat/message.ts";
import { normalizeForComparison } from "../data/datasets/comparable.ts";
import type { ReplyConstraint } from "../models/constraint.ts";
import type { PinnedEmbedder } from "../models/embedding-model.ts";
import type { PredictorType } from "./predictor-types.ts";

/** A fitted predictor in the artifact store. */
export interface StoredPredictor {
  readonly type: PredictorType;
  /** The folder that holds its files. */
  readonly key: string;
  readonly embedders: readonly PinnedEmbedder[];
}

/** What a tune run adds to a pinned model, so that it always answers as it did when it was scored. */
export interface TunedSettings {
  readonly run: string;
  /** The datasets whose rows the model learned from, or draws its examples from. */
  readonly datasets: readonly string[];
  /** Every training row had one message, so a predictor or a constrained model reads only a chat's last message. */
  readonly singleTurn: boolean;
  /** Answers in place of a language model. */
  readonly predictor?: StoredPredictor;
  /** Added to each chat's system message. */
  readonly instruction?: string;
  /** Each chat starts with up to `count` of the most similar training rows, found in this `nearest` predictor. */
  readonly examples?: { readonly index: StoredPredictor; readonly count: number; readonly maxCharacters: number };
  readonly constraint?: ReplyConstraint;
  /** The fine-tuned checkpoint, such as e001-final. */
  readonly checkpoint?: string;
}

/** The part of a chat that a tuned model reads. Earlier turns would confuse a model that sorts or extracts one text. */
export function messagesRead(messages: readonly Message[], tuned: TunedSettings): readonly Message[] {
  if (!tuned.singleTurn || !(tuned.predictor || tuned.constraint) || messages.at(-1)?.role !== "user") return messages;
  return messages.filter(({ role }, at) => role === "system" || at === messages.length - 1);
}

/** Tells a model that was not trained on the task what its replies must look like. */
export function instructionFor(constraint: ReplyConstraint | undefined): string {
  if (!constraint) return "Answer the last message in the same way as the earlier ones. Reply with only the answer.";
  if (constraint.type === "json") {
    return `Reply to each message with only JSON that fits this schema: ${JSON.stringify(constraint.schema)}`;
  }
  return `Classify each message. Reply with only one of these labels:\n${constraint.labels.join("\n")}`;
}

/** Adds the instruction and solved examples to a chat. The most similar example goes last, next to the question. */
export function fewShotChat(
  messages: readonly Message[],
  instruction: string | undefined,
  nearestFirst: readonly { text: string; target: string }[],
): Message[] {
  const own = messages[0]?.role === "system" ? messages[0] : undefined;
  const system = [own && textOf(own), instruction].filter(Boolean).join("\n\n");
  const solved = nearestFirst.toReversed().flatMap(({ text, target }): Message[] => [
    { role: "user", content: text },
    { role: "assistant", content: target },
  ]);
  return [...(system ? [{ role: "system", content: system } as const] : []), ...solved, ...messages.slice(own ? 1 : 0)];
}

/**
 * Reads the label in a reply from a model that cannot be constrained, such as `Billing.` or `The team is billing`.
 * A reply that names no label, or several, is returned unchanged.
 */
export function labelIn(reply: string, labels: readonly string[]): string {
  if (labels.includes(reply)) return reply;
  const words = (text: string): string => ` ${normalizeForComparison(text.replace(/[^\p{L}\p{N}\p{M}]+/gu, " "))} `;
  const said = words(reply);
  const named = labels.filter((label) => words(label).trim() !== "" && said.includes(words(label)));
  const longest = named.filter(
    (label) => !named.some((other) => other !== label && words(other).includes(words(label))),
  );
  return longest.length === 1 ? (longest[0] as string) : reply;
}
