import { z } from "zod";
import { type Message, type Tool, type ToolCall, textOf } from "../../chat/message.ts";
import { stripThinking } from "../../chat/think-tags.ts";
import { isRecord } from "../../collections.ts";
import { withSystemPrompt } from "../../models/chat-defaults.ts";
import { withoutTrainableFlags } from "../../models/renderers/train-on.ts";
import { chatOrTextCell, holdsChat, objectInCell, parseCell } from "./chat-cells.ts";
import type { RowMapping } from "./columns.ts";
import { parseIfJson } from "./exact-json.ts";
import { roleFaults } from "./role-order.ts";
import { cellText, findCell, foldName, hasContent, lineError, rowError, type SourceRow } from "./row.ts";
import { REPLY_COLUMNS } from "./row-edits.ts";
import { recognisedChat, withSystemColumn } from "./shapes.ts";
import { ratingOf, refuseUnsupportedColumns } from "./special-columns.ts";

export interface Chat {
  readonly messages: Message[];
  readonly tools: Tool[];
}

export interface EvalCase {
  readonly prompt: Message[];
  readonly tools: Tool[];
  /**
   * The expected reply, with reasoning removed as it is from the model's reply. Null if the reply has no text, as in a
   * bare tool call, or if the row marks it as not to be trained on.
   */
  readonly target: string | null;
  /** The tool calls of the expected reply, if it makes any. */
  readonly targetCalls?: readonly ToolCall[];
}

/** Reads a row's chat without checking the order of roles. If the row rates its reply as bad, nothing is trainable. */
export function toChat(row: SourceRow, mapping: RowMapping): Chat {
  const messages = inputOf(row, mapping);
  const target = mapping.columns?.target;
  if (target !== undefined) messages.push(...chatOrTextCell(row, target, "assistant"));
  const tools = toolsOf(row, mapping);
  if (!isRatedBad(row, mapping, messages)) return { messages, tools };
  return { messages: messages.map((message) => ({ ...message, trainable: false })), tools };
}

/** Adds the system prompt to a chat. Throws, listing every fault, if the chat would teach the wrong thing. */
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
  return { messages: [...withSystemPrompt(messages, mapping)], tools };
}

/** The target is the target column, or else the chat's final assistant message, which is left out of the prompt. */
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
  const target = (isWanted && stripThinking(textOf(reply))) || null;
  return {
    prompt,
    tools: toolsOf(row, mapping),
    target,
    ...(isWanted && reply.tool_calls && { targetCalls: reply.tool_calls }),
  };
}

export function toolsOf(row: SourceRow, mapping: RowMapping): Tool[] {
  return readsChat(row, mapping) ? declaredTools(row, mapping.columns?.input) : [];
}

/** Whether the input is a chat. Only then do columns named "tools", "system" or "images" have a special meaning. */
function readsChat(row: SourceRow, { columns }: RowMapping): boolean {
  return columns === undefined || holdsChat(row, columns.input, "user");
}

function inputOf(row: SourceRow, mapping: RowMapping): Message[] {
  const { columns } = mapping;
  if (columns && !readsChat(row, mapping)) return chatOrTextCell(row, columns.input, "user");
  refuseUnsupportedColumns(row);
  return columns ? withSystemColumn(row, chatOrTextCell(row, columns.input, "user")) : recognisedChat(row);
}

function replyIn(row: SourceRow, column: string): Message | undefined {
  return holdsChat(row, column, "assistant")
    ? chatOrTextCell(row, column, "assistant").at(-1)
    : { role: "assistant", content: cellText(row, column) };
}

/** A rating is about the row's reply, so with explicit `columns` it applies only if they name a usual reply column. */
function isRatedBad(row: SourceRow, { columns }: RowMapping, chat: readonly Message[]): boolean {
  if (ratingOf(row, chat) !== "bad") return false;
  return (
    columns === undefined || [...REPLY_COLUMNS, "answer", "reply"].includes(foldName(columns.target ?? columns.input))
  );
}

/** Used only to validate. Its output would reorder the keys, and renderers must write a declaration out unchanged. */
const toolsSchema = z.array(z.object({ function: z.object({ name: z.string().min(1) }) }));

/**
 * Every tool that the row declares: under `tools`, the older `functions`, Bedrock's `toolConfig`, or beside the
 * messages in `promptColumn`, as in OpenAI's preference rows.
 */
export function declaredTools(row: SourceRow, promptColumn = "input"): Tool[] {
  const prompt = objectInCell(findCell(row.values, promptColumn));
  const places = {
    tools: findCell(row.values, "tools"),
    functions: findCell(row.values, "functions"),
    "toolConfig.tools": objectInCell(findCell(row.values, "toolConfig"))?.tools,
    [`${promptColumn}.tools`]: prompt?.messages && prompt.tools,
  };
  return Object.entries(places)
    .filter(([, cell]) => hasContent(cell))
    .flatMap(([place, cell]) => toolsIn({ line: row.line, values: { [place]: cell } }, place));
}

function toolsIn(row: SourceRow, place: string): Tool[] {
  const cell = parseCell(row, place);
  const tools = Array.isArray(cell) ? cell.map(parseIfJson).map(toOpenAi) : cell;
  const { error } = toolsSchema.safeParse(tools);
  if (!error) return tools as Tool[];
  const faults = error.issues.map(({ path, message }) => `${place}${z.core.toDotPath(path)}: ${message}.`);
  const advice = 'Tools are a list such as [{"name": "f", "parameters": {}}].';
  throw rowError(row.line, faults.with(-1, `${faults.at(-1)} ${advice}`));
}

/** Converts a tool declaration to OpenAI's format from a bare function, Bedrock's `toolSpec` or Anthropic's format. */
function toOpenAi(tool: unknown): unknown {
  if (!isRecord(tool)) return { function: tool };
  if ("function" in tool) return { type: "function", ...tool };
  const { inputSchema, input_schema, ...bare } = isRecord(tool.toolSpec) ? tool.toolSpec : tool;
  const parameters = isRecord(inputSchema) ? (inputSchema.json ?? inputSchema) : input_schema;
  return { type: "function", function: parameters === undefined ? bare : { ...bare, parameters } };
}
