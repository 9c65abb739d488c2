import { z } from "zod";
import { type Message, messagesSchema, type Tool } from "../chat/message.ts";
import { isRecord } from "../collections.ts";
import { messageOf } from "../errors.ts";
import { jsonNestsDeeperThan, MAX_INNER_NESTING } from "../text/json.ts";
import { parseExactJson } from "./exact-json.ts";
import { cellOf, cellText, findCell, foldName, isBlank, lineError, rowError, type SourceRow } from "./row.ts";

/** Other names for the four roles, most of them ShareGPT's. */
const ROLES = new Map([
  ["developer", "system"],
  ["human", "user"],
  ["gpt", "assistant"],
  ["chatgpt", "assistant"],
  ["bot", "assistant"],
  ["model", "assistant"],
  ["function", "tool"],
  ["function_response", "tool"],
  ["observation", "tool"],
]);
const KEYS = new Map([
  ["from", "role"],
  ["value", "content"],
]);
const SPEAKER = {
  user: /"(role|from)"\s*:\s*"\s*(system|user|human)\s*"/i,
  assistant: /"(role|from)"\s*:\s*"\s*(assistant|gpt)\s*"/i,
};

/** Only checks. Renderers write a declaration out as it is, so its keys must keep their order. */
const toolsSchema = z.array(z.object({ function: z.object({ name: z.string().min(1) }) }));

/** A column that must hold a list of messages, in OpenAI's or ShareGPT's shape, or that list's JSON. */
export function chatCell(row: SourceRow, column: string): Message[] {
  const cell = structureOf(row, column);
  const parsed = messagesSchema.safeParse(Array.isArray(cell) ? cell.map(toOpenAi) : cell);
  if (parsed.success) return parsed.data;
  throw shapeError(row, column, parsed.error, 'A chat is a list such as [{"role": "user", "content": "Hi"}].');
}

/** A column that holds either messages, or the text of one message in this role. */
export function turnsCell(row: SourceRow, column: string, role: "user" | "assistant"): Message[] {
  return holdsChat(row, column, role) ? chatCell(row, column) : [{ role, content: cellText(row, column) }];
}

/** A wanted reply may well be a list of records with a "role", so there only the assistant's messages count. */
export function holdsChat(row: SourceRow, column: string, role: "user" | "assistant"): boolean {
  const cell = cellOf(row, column);
  if (role === "user" && Array.isArray(cell)) return true;
  const json = typeof cell === "string" ? cell : JSON.stringify(cell);
  return /^\s*\[\s*\{/.test(json) && SPEAKER[role].test(json);
}

/** The row's `tools`, each either in OpenAI's wrapper or a bare function. */
export function toolsCell(row: SourceRow): Tool[] {
  if (isBlank(findCell(row.values, "tools"))) return [];
  const cell = structureOf(row, "tools");
  const wrap = (tool: unknown): unknown =>
    isRecord(tool) && "function" in tool ? { type: "function", ...tool } : { type: "function", function: tool };
  const tools = Array.isArray(cell) ? cell.map(wrap) : cell;
  const { error } = toolsSchema.safeParse(tools);
  if (error) throw shapeError(row, "tools", error, 'Tools are a list such as [{"name": "f", "parameters": {}}].');
  return tools as Tool[];
}

/** A CSV cell can hold a list only as JSON text. */
export function structureOf(row: SourceRow, column: string): unknown {
  const cell = cellOf(row, column);
  if (typeof cell !== "string") return cell;
  try {
    return parseCell(cell);
  } catch (error) {
    const advice = "From Python, write the cell with json.dumps, not str.";
    throw lineError(row.line, `"${column}" is text, but not a JSON list (${messageOf(error)}). ${advice}`);
  }
}

function parseCell(text: string): unknown {
  if (jsonNestsDeeperThan(text, MAX_INNER_NESTING)) throw new Error(`it nests over ${MAX_INNER_NESTING} levels deep`);
  return parseExactJson(text);
}

function toOpenAi(message: unknown): unknown {
  if (!isRecord(message)) return message;
  const fields = Object.fromEntries(
    Object.entries(message)
      .filter(([, value]) => value !== null)
      .map(([key, value]) => [KEYS.get(foldName(key)) ?? foldName(key), value]),
  );
  if (typeof fields.role !== "string") return fields;
  const role = foldName(fields.role);
  if (role === "function_call") return { role: "assistant", tool_calls: callsIn(fields.content) };
  // OpenAI's older files have one `function_call` in place of `tool_calls`.
  const calls = fields.function_call ? { tool_calls: callsIn(fields.function_call) } : {};
  const weight = fields.weight === 0 || fields.weight === 1 ? { trainable: fields.weight === 1 } : {};
  return { ...calls, ...weight, ...fields, role: ROLES.get(role) ?? role };
}

function callsIn(value: unknown): unknown {
  try {
    return [typeof value === "string" ? parseCell(value) : value].flat().map((call) => ({ function: call }));
  } catch {
    // Left for the schema to refuse, which knows the message's index.
    return value;
  }
}

function shapeError(row: SourceRow, column: string, { issues }: z.ZodError, advice: string): Error {
  const faults = issues.map(({ path, message }) => `${z.core.toDotPath([column, ...path])}: ${message}.`);
  return rowError(row.line, faults.with(-1, `${faults.at(-1)} ${advice}`));
}
