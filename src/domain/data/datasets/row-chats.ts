import { type Message, type Tool, textOf } from "../../chat/message.ts";
import { stripThinking } from "../../chat/think-tags.ts";
import { withoutTrainableFlags } from "../../models/renderers/train-on.ts";
import { holdsChat, turnsCell } from "./chat-cells.ts";
import type { RowMapping } from "./columns.ts";
import { roleFaults } from "./roles.ts";
import { cellText, foldName, lineError, rowError, type SourceRow } from "./row.ts";
import { REPLY_COLUMNS } from "./row-edits.ts";
import { ratingOf, refuseUnsupportedColumns } from "./row-options.ts";
import { recognisedChat, withSystemColumn } from "./shapes.ts";
import { declaredTools } from "./tool-cells.ts";

export interface Chat {
  readonly messages: Message[];
  readonly tools: Tool[];
}

export interface EvalCase {
  readonly prompt: Message[];
  readonly tools: Tool[];
  /**
   * Without reasoning, like the reply that it is compared with. Null if there is no text, as in a bare tool call, or
   * if the row marks its reply as one not to learn.
   */
  readonly target: string | null;
}

/** The row's own chat, whatever the order of its roles. If the row rates its reply as bad, no message is trainable. */
export function toChat(row: SourceRow, mapping: RowMapping): Chat {
  const messages = inputOf(row, mapping);
  const target = mapping.columns?.target;
  if (target !== undefined) messages.push(...turnsCell(row, target, "assistant"));
  const tools = toolsOf(row, mapping);
  if (!isRatedBad(row, mapping, messages)) return { messages, tools };
  return { messages: messages.map((message) => ({ ...message, trainable: false })), tools };
}

/** Refuses a chat that would teach the wrong thing, with every fault in it, and adds the system prompt to any other. */
export function toTrainingChat(row: SourceRow, { messages, tools }: Chat, mapping: RowMapping): Chat {
  if (!messages.some(({ role }) => role === "assistant")) {
    throw lineError(row.line, "there is no reply to learn from. Add an assistant message, or set `columns.target`.");
  }
  if (mapping.columns === undefined && ratingOf(row, messages) === "unclear") {
    const advice = "For a bad reply write false. For a class, say under `columns` which columns to use.";
    throw lineError(
      row.line,
      `"label" is ${cellText(row, "label")}, which may mark a bad reply or name a class. ${advice}`,
    );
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
  const ownReply = chat.at(-1)?.role === "assistant" ? chat.at(-1) : undefined;
  const prompt = withoutTrainableFlags(ownReply ? chat.slice(0, -1) : chat);
  if (prompt.every(({ role }) => role === "system")) {
    throw lineError(row.line, "there is nothing to ask the model. Add a user message.");
  }
  const column = mapping.columns?.target;
  const reply = column === undefined ? ownReply : replyIn(row, column);
  const isWanted = reply && reply.trainable !== false && !isRatedBad(row, mapping, [reply]);
  return { prompt, tools: toolsOf(row, mapping), target: (isWanted && stripThinking(textOf(reply))) || null };
}

export function toolsOf(row: SourceRow, mapping: RowMapping): Tool[] {
  return readsChat(row, mapping) ? declaredTools(row, mapping.columns?.input) : [];
}

/** Beside plain text columns, one that happens to be called "tools", "system" or "images" means something else. */
function readsChat(row: SourceRow, { columns }: RowMapping): boolean {
  return columns === undefined || holdsChat(row, columns.input, "user");
}

function inputOf(row: SourceRow, mapping: RowMapping): Message[] {
  const { columns } = mapping;
  if (columns && !readsChat(row, mapping)) return turnsCell(row, columns.input, "user");
  refuseUnsupportedColumns(row);
  return columns ? withSystemColumn(row, turnsCell(row, columns.input, "user")) : recognisedChat(row);
}

function replyIn(row: SourceRow, column: string): Message | undefined {
  return holdsChat(row, column, "assistant")
    ? turnsCell(row, column, "assistant").at(-1)
    : { role: "assistant", content: cellText(row, column) };
}

/** A rating is of the row's reply, so it holds too where `columns` names a column that is called a reply. */
function isRatedBad(row: SourceRow, { columns }: RowMapping, chat: readonly Message[]): boolean {
  if (ratingOf(row, chat) !== "bad") return false;
  return (
    columns === undefined || [...REPLY_COLUMNS, "answer", "reply"].includes(foldName(columns.target ?? columns.input))
  );
}

function withSystemPrompt(chat: Message[], { system_prompt }: RowMapping): Message[] {
  if (!system_prompt || chat[0]?.role === "system") return chat;
  return [{ role: "system", content: system_prompt }, ...chat];
}
