import { z } from "zod";
import { type Message, type Tool, textOf } from "../chat/message.ts";
import { stripThinking } from "../chat/think-tags.ts";
import { didYouMean } from "../text/nearest.ts";
import { specError } from "../validation.ts";
import { holdsChat, toolsCell, turnsCell } from "./chat-cells.ts";
import { roleFaults } from "./roles.ts";
import { cellText, findColumn, lineError, rowError, type SourceRow } from "./row.ts";
import { recognisedChat, shapeOf } from "./shapes.ts";

export const columnsSchema = z.strictObject({
  input: z.string().min(1).describe("The column with the user's text, or with a list of messages"),
  target: z.string().min(1).optional().describe("The column with the wanted reply"),
});
export type Columns = z.infer<typeof columnsSchema>;

/** How rows become chats. Every spec that reads a dataset spreads in this schema's shape. */
export const rowMappingSchema = z.object({
  columns: columnsSchema
    .optional()
    .describe("Not needed for chat, ShareGPT, Alpaca, prompt and completion, or preference rows"),
  system_prompt: z.string().min(1).optional().describe("Put first in each chat that has no system message"),
});
export type RowMapping = z.infer<typeof rowMappingSchema>;

export interface EvalCase {
  readonly prompt: Message[];
  readonly tools: Tool[];
  /** Without reasoning, like the reply that it is compared with. Null if there is no text, as in a bare tool call. */
  readonly target: string | null;
}

export interface Chat {
  readonly messages: Message[];
  readonly tools: Tool[];
}

/** Checks a spec against a dataset's column names, which needs no rows. */
export function checkColumns(columns: Columns | undefined, available: readonly string[]): void {
  if (columns === undefined && !shapeOf(available)) {
    const advice = "Say which columns to use, as in `columns: {input: text, target: label}`.";
    throw specError(
      "columns",
      `the rows are not chats (they have no "messages" column, nor another known shape). ${advice} ${listing(available)}`,
    );
  }
  checkColumnNames(columns ?? {}, available);
}

/** Whether the dataset has each column that a spec's `columns` names. */
export function checkColumnNames(
  columns: Partial<Record<string, string | readonly string[]>>,
  available: readonly string[],
): void {
  for (const [key, names] of Object.entries(columns)) requireColumns(`columns.${key}`, [names ?? []].flat(), available);
}

/** Refuses the spec's `key` if it names a column that the dataset lacks. */
export function requireColumns(key: string, names: readonly string[], available: readonly string[]): void {
  const missing = names.find((name) => findColumn(name, available) === undefined);
  if (missing === undefined) return;
  throw specError(key, `there is no column "${missing}".${didYouMean(missing, available)} ${listing(available)}`);
}

export function listing(available: readonly string[]): string {
  return `The dataset has: ${available.join(", ")}.`;
}

/** The row's own chat, whatever the order of its roles. */
export function toChat(row: SourceRow, mapping: RowMapping): Chat {
  const messages = inputOf(row, mapping);
  const target = mapping.columns?.target;
  if (target !== undefined) messages.push(...turnsCell(row, target, "assistant"));
  return { messages, tools: toolsOf(row, mapping) };
}

/** Refuses a chat that would teach the wrong thing, with every fault in it. */
export function toTrainingChat(row: SourceRow, mapping: RowMapping): Chat {
  const { messages, tools } = toChat(row, mapping);
  if (!messages.some(({ role }) => role === "assistant")) {
    throw lineError(row.line, "there is no reply to learn from. Add an assistant message, or set `columns.target`.");
  }
  const faults = roleFaults(messages).flatMap(({ index, reason, fatal }) =>
    fatal ? [`messages[${index}]: ${reason}`] : [],
  );
  if (faults.length > 0) throw rowError(row.line, faults);
  return { messages: withSystemPrompt(messages, mapping), tools };
}

/** A chat's last assistant message is its target, unless a column holds one. The model is never shown it. */
export function toEvalCase(row: SourceRow, mapping: RowMapping): EvalCase {
  const chat = withSystemPrompt(inputOf(row, mapping), mapping);
  const last = chat.at(-1);
  const reply = last?.role === "assistant" ? last : undefined;
  const prompt = reply === undefined ? chat : chat.slice(0, -1);
  if (prompt.every(({ role }) => role === "system")) {
    throw lineError(row.line, "there is nothing to ask the model. Add a user message.");
  }
  const column = mapping.columns?.target;
  const wanted = column === undefined ? reply && textOf(reply) : cellText(row, column);
  return { prompt, tools: toolsOf(row, mapping), target: stripThinking(wanted ?? "") || null };
}

function inputOf(row: SourceRow, { columns }: RowMapping): Message[] {
  return columns === undefined ? recognisedChat(row) : turnsCell(row, columns.input, "user");
}

function withSystemPrompt(chat: Message[], { system_prompt }: RowMapping): Message[] {
  if (system_prompt === undefined || chat[0]?.role === "system") return chat;
  return [{ role: "system", content: system_prompt }, ...chat];
}

/** Beside plain text columns, one that happens to be called "tools" means something else. */
export function toolsOf(row: SourceRow, { columns }: RowMapping): Tool[] {
  return columns === undefined || holdsChat(row, columns.input, "user") ? toolsCell(row) : [];
}
