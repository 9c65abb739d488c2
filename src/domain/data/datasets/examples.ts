import { z } from "zod";
import { applyThinkPolicy, thinkPolicySchema } from "../../chat/think-tags.ts";
import type { ModelChatFormat } from "../../models/model-format.ts";
import { spansOf, type TrainedSpan } from "../../models/renderers/preview.ts";
import type { Renderer, TokenizedExample } from "../../models/renderers/renderer.ts";
import { examplesPerReply } from "../../models/renderers/rendering.ts";
import { trainOnSchema } from "../../models/renderers/train-on.ts";
import { type Datum, toDatum } from "../../training/datum.ts";
import { specError } from "../../validation.ts";
import { listCell } from "./chat-cells.ts";
import { chatOrTextColumnsSchema, columnsWithTargetsSchema, rowMappingSchema } from "./columns.ts";
import { rawTextColumn } from "./likely-columns.ts";
import { lineError, type SourceRow } from "./row.ts";
import { type Chat, toChat, toTrainingChat } from "./row-chats.ts";

/** How rows become training examples. Training, the report and the preview share these keys, so their tokens agree. */
export const exampleSettingsSchema = z.object({
  ...rowMappingSchema.shape,
  columns: columnsWithTargetsSchema
    .optional()
    .describe("The columns to use. Not needed if the rows have a known shape"),
  train_on: trainOnSchema.default("all_assistant_messages"),
  think: thinkPolicySchema.default("allow").describe("Whether replies must have reasoning, may have it, or lose it"),
  per_reply: z.boolean().default(false).describe("One example for each trained reply, instead of one for the chat"),
});
export type ExampleSettings = z.infer<typeof exampleSettingsSchema>;

/** The same keys where the rows may also be raw text. */
export const supervisedSettingsSchema = exampleSettingsSchema.extend({
  columns: chatOrTextColumnsSchema.optional().describe("The columns to use. Not needed if the rows have a known shape"),
});
type SupervisedSettings = z.infer<typeof supervisedSettingsSchema>;

/** Returns the column that is learned as raw text, if any, and then refuses the settings that only chats can follow. */
export function textColumnOf(settings: SupervisedSettings, available: readonly string[]): string | undefined {
  const column = settings.columns ? settings.columns.text : rawTextColumn(available);
  if (column === undefined) return undefined;
  const defaults = exampleSettingsSchema.parse({});
  const changed = (["train_on", "think", "per_reply"] as const).find((key) => settings[key] !== defaults[key]);
  if (changed) throw specError(changed, `this is for chats, and "${column}" is raw text. Leave this key out.`);
  return column;
}

/** Narrows settings that are known not to name raw text. */
export function forChats<Settings extends Pick<SupervisedSettings, "columns">>(
  settings: Settings,
): Omit<Settings, "columns"> & Pick<ExampleSettings, "columns"> {
  const { columns } = settings;
  if (columns?.text !== undefined) throw new Error("Raw text cannot be read as chats.");
  return { ...settings, columns };
}

/** A row's chats before any processing: one chat, or one for each reply in the column that `targets` names. */
export function chatsOfRow(row: SourceRow, settings: Pick<ExampleSettings, "columns">): Chat[] {
  const { columns } = settings;
  if (columns?.targets === undefined) return [toChat(row, settings)];
  const { input, targets: target } = columns;
  const replies = [...new Set(listCell(row, target))];
  if (replies.length === 0) throw lineError(row.line, `"${target}" lists no reply. Add one, or remove the row.`);
  return replies.map((reply) =>
    toChat({ ...row, values: { ...row.values, [target]: reply } }, { columns: { input, target } }),
  );
}

/** Validates a chat and applies the system prompt and think policy. Throws `invalid_data` if it is not trainable. */
export function trainableChat(row: SourceRow, written: Chat, settings: ExampleSettings): Chat {
  const { messages, tools } = toTrainingChat(row, written, settings);
  return { messages: [...applyThinkPolicy(messages, settings.think)], tools };
}

export function examplesOfRow(row: SourceRow, settings: ExampleSettings, renderer: Renderer): TokenizedExample[] {
  return chatsOfRow(row, settings).flatMap((chat) =>
    examplesOf(trainableChat(row, chat, settings), settings, renderer),
  );
}

/** Tokenizes a row into the data that a trainer takes. */
export function trainingData(
  { renderer }: ModelChatFormat,
  row: SourceRow,
  settings: ExampleSettings,
  maxLength?: number,
): Datum[] {
  return examplesOfRow(row, settings, renderer).flatMap((example) => toDatum(example, maxLength) ?? []);
}

/** A row's examples, truncated to `maxLength`, with their text. `cut` is the number of tokens removed. */
export function previewRow(
  { renderer, profile }: ModelChatFormat,
  row: SourceRow,
  settings: ExampleSettings,
  maxLength?: number,
): { tokens: number[]; weights: number[]; cut: number; spans: TrainedSpan[] }[] {
  return examplesOfRow(row, settings, renderer).map((whole) => {
    const kept = { tokens: whole.tokens.slice(0, maxLength), weights: whole.weights.slice(0, maxLength) };
    return { ...kept, cut: whole.tokens.length - kept.tokens.length, spans: spansOf(kept, profile.tokenizer) };
  });
}

export function examplesOf(
  { messages, tools }: Chat,
  settings: ExampleSettings,
  renderer: Renderer,
): TokenizedExample[] {
  const declared = tools.length > 0 ? tools : undefined;
  return settings.per_reply
    ? examplesPerReply(renderer, messages, settings.train_on, declared)
    : [renderer.supervisedExample(messages, settings.train_on, declared)];
}
