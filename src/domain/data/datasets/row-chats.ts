import { z } from "zod";
import { type Message, type Tool, textOf } from "../../chat/message.ts";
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
   * Without reasoning, like the reply that it is compared with. Null if there is no text, as in a bare tool call, or
   * if the row marks its reply as one not to learn.
   */
  readonly target: string | null;
}

/** The row's own chat, whatever the order of its roles. If the row rates its reply as bad, no message is trainable. */
export function toChat(row: SourceRow, mapping: RowMapping): Chat {
  const messages = inputOf(row, mapping);
  const target = mapping.columns?.target;
  if (target !== undefined) messages.push(...chatOrTextCell(row, target, "assistant"));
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
  return { messages: [...withSystemPrompt(messages, mapping)], tools };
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
  if (columns && !readsChat(row, mapping)) return chatOrTextCell(row, columns.input, "user");
  refuseUnsupportedColumns(row);
  return columns ? withSystemColumn(row, chatOrTextCell(row, columns.input, "user")) : recognisedChat(row);
}

function replyIn(row: SourceRow, column: string): Message | undefined {
  return holdsChat(row, column, "assistant")
    ? chatOrTextCell(row, column, "assistant").at(-1)
    : { role: "assistant", content: cellText(row, column) };
}

/** A rating is of the row's reply, so it holds too where `columns` names a column that is called a reply. */
function isRatedBad(row: SourceRow, { columns }: RowMapping, chat: readonly Message[]): boolean {
  if (ratingOf(row, chat) !== "bad") return false;
  return (
    columns === undefined || [...REPLY_COLUMNS, "answer", "reply"].includes(foldName(columns.target ?? columns.input))
  );
}

/** Only checks. Renderers write a declaration out as it is, so its keys must keep their order. */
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

/** A declaration is in OpenAI's wrapper, a bare function, Bedrock's `toolSpec`, or has Anthropic's `input_schema`. */
function toOpenAi(tool: unknown): unknown {
  if (!isRecord(tool)) return { function: tool };
  if ("function" in tool) return { type: "function", ...tool };
  const { inputSchema, input_schema, ...bare } = isRecord(tool.toolSpec) ? tool.toolSpec : tool;
  const parameters = isRecord(inputSchema) ? (inputSchema.json ?? inputSchema) : input_schema;
  return { type: "function", function: parameters === undefined ? bare : { ...bare, parameters } };
}
