import { z } from "zod";
import type { Message } from "../../chat/message.ts";
import { isRecord } from "../../collections.ts";
import { messageOf } from "../../errors.ts";
import { parseCellJson, parseIfJson } from "./exact-json.ts";
import { type CandidateLabel, readMessages, roleNames, TOOL_CALL_ROLES } from "./message-dialects.ts";
import { cellOf, cellText, isBlank, lineError, rowError, type SourceRow, textOfCell } from "./row.ts";

const CHAT_ADVICE = 'A chat is a list such as [{"role": "user", "content": "Hi"}].';

/** Matches a message's role in either kind of quote, so that a list Python printed is refused, not trained as text. */
const rolePattern = (names: string[]): string =>
  String.raw`["'](role|from)["']\s*:\s*["']\s*(${names.join("|")})\s*["']`;
const ROLE_PATTERNS = {
  user: new RegExp(String.raw`${rolePattern(roleNames("system", "user"))}|^\s*\[\s*\{\s*["']human["']\s*:`, "i"),
  assistant: new RegExp(rolePattern([...roleNames("assistant"), ...TOOL_CALL_ROLES]), "i"),
};
const CONTENT_KEY_PATTERN = /["'](content|value|tool_calls|function_call|candidates|human)["']\s*:/i;
const textPartsSchema = z.array(z.strictObject({ type: z.literal("text"), text: z.string() })).min(1);
const CONTENT_KEYS = ["content", "value", "tool_calls", "function_call"];

/** Reads a cell that must hold a list of messages, one message or `{messages: [...]}`, possibly as JSON text. */
export function chatCell(row: SourceRow, column: string, preference: CandidateLabel = "preferred"): Message[] {
  const written = messagesIn(parseCell(row, column));
  if (!written?.length) throw lineError(row.line, `${column}: expected at least one message. ${CHAT_ADVICE}`);
  const { messages, faults } = readMessages(written, preference);
  if (faults.length === 0) return messages;
  const placed = faults.map((fault) => column + fault);
  throw rowError(row.line, placed.with(-1, `${placed.at(-1)} ${CHAT_ADVICE}`));
}

/** Reads a cell that holds either messages or plain text. Plain text becomes one message with the given role. */
export function chatOrTextCell(row: SourceRow, column: string, role: "user" | "assistant"): Message[] {
  const cell = parseIfJson(cellOf(row, column));
  const parts = Array.isArray(cell) ? textPartsSchema.safeParse(cell).data : undefined;
  if (parts) return [{ role, content: parts.map(({ text }) => text).join("") }];
  return holdsChat(row, column, role) ? chatCell(row, column) : [{ role, content: cellText(row, column) }];
}

/** Whether a cell holds messages. A reply may be plain JSON with a "role" key, so only assistant roles count there. */
export function holdsChat(row: SourceRow, column: string, role: "user" | "assistant"): boolean {
  const cell = cellOf(row, column);
  if (role === "user" && Array.isArray(cell)) return true;
  const json = textOfCell(cell);
  if (!/^\s*(\[\s*)?\{/.test(json) || !ROLE_PATTERNS[role].test(json) || !CONTENT_KEY_PATTERN.test(json)) return false;
  if (/^\s*(\[|\{\s*'(role|from|content)')/.test(json)) return true;
  const record = objectInCell(cell);
  if (Array.isArray(record?.messages)) return role === "user";
  const speaker = JSON.stringify({ role: record?.role ?? record?.from });
  return ROLE_PATTERNS[role].test(speaker) && messagesIn(record) !== undefined;
}

/** Returns a cell's value, parsed as JSON if it is text, because a CSV cell can hold a list only as JSON text. */
export function parseCell(row: SourceRow, column: string): unknown {
  const cell = cellOf(row, column);
  if (typeof cell !== "string") return cell;
  try {
    return parseCellJson(cell);
  } catch (error) {
    const advice =
      "From Python, write the cell with json.dumps, not str. If it means something else, name the `columns` to use.";
    throw lineError(row.line, `"${column}" is text, but not a JSON list (${messageOf(error)}). ${advice}`);
  }
}

/** Reads a cell that holds a list, or a list as JSON text. A blank cell is an empty list. */
export function listCell(row: SourceRow, column: string): string[] {
  const list = isBlank(cellOf(row, column)) ? [] : parseCell(row, column);
  if (Array.isArray(list)) return list.map(textOfCell);
  throw lineError(row.line, `"${column}" must be a list, such as ["one", "two"].`);
}

/** The cell's object, also where it is JSON text. Undefined if the cell holds anything else. */
export function objectInCell(cell: unknown): Record<string, unknown> | undefined {
  const value = parseIfJson(cell);
  return isRecord(value) ? value : undefined;
}

function messagesIn(cell: unknown): unknown[] | undefined {
  if (Array.isArray(cell)) return cell;
  if (!isRecord(cell)) return undefined;
  if (Array.isArray(cell.messages)) return cell.messages;
  return CONTENT_KEYS.some((key) => key in cell) ? [cell] : undefined;
}
