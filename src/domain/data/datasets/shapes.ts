import { z } from "zod";
import { type Message, textOf } from "../../chat/message.ts";
import { chatCell, chatOrTextCell, holdsChat, parseCell } from "./chat-cells.ts";
import { parseIfJson } from "./exact-json.ts";
import type { CandidateLabel } from "./message-dialects.ts";
import { cellText, findCell, firstFilled, isBlank, lineError, type SourceRow } from "./row.ts";
import { type RowShapeName, recognisedShape, SHAPE_COLUMNS } from "./shape-names.ts";

/** The columns in which a preference row may store its prompt, the most likely first. */
const PROMPT_COLUMNS = ["prompt", "messages", "conversations", "question", "instruction", "query", "input"];
/** Alpaca's and Dolly's names for the text that an instruction is about. */
const CONTEXT_COLUMNS = ["input", "context"];

const historySchema = z.array(z.tuple([z.string(), z.string()]));
const systemBlocksSchema = z.array(z.object({ text: z.string() }));

/** Detects the shape of one row, since a mixed dataset has several. Filled columns are tried before blank ones. */
export function shapeOfRow(row: SourceRow): RowShapeName | undefined {
  // A "conversation" column often holds a transcript to summarise, so it counts only if it holds messages.
  const isChat = (column: string): boolean => holdsChat(row, column, "user");
  const columns = Object.keys(row.values).filter((column) => !/^conversation$/i.test(column) || isChat(column));
  return recognisedShape(columns.filter((column) => !isBlank(row.values[column]))) ?? recognisedShape(columns);
}

/** Reads the chat of a row that has a known shape. For a preference row, this is the chosen chat. */
export function recognisedChat(row: SourceRow, preference?: CandidateLabel): Message[] {
  // A row of no known shape is read as the most common one, so that the error names the missing "messages" column.
  const shape = shapeOfRow(row) ?? "OpenAI chat";
  const [first, second] = SHAPE_COLUMNS[shape];
  const isOneColumnOfMessages = second === undefined;
  if (isOneColumnOfMessages) {
    const chat = chatCell(row, first, preference);
    const awaitsReply = chat.at(-1)?.role !== "assistant" && firstFilled(row, ["chosen"]);
    return withSystemColumn(row, [
      ...withHistory(row, chat),
      ...(awaitsReply ? chatOrTextCell(row, "chosen", "assistant") : []),
    ]);
  }
  if (shape.endsWith("preference")) return preferenceChat(row, first);
  // In TRL's prompt and completion, the replies inside the prompt are only context.
  const prompt = promptTurns(row, first).map((message) =>
    message.role === "assistant" && shape === "prompt and completion" ? { trainable: false, ...message } : message,
  );
  return withSystemColumn(row, [...prompt, ...chatOrTextCell(row, second, "assistant")]);
}

/** Reads one side of a preference row. The column may hold only the reply, or a whole chat that repeats the prompt. */
export function preferenceChat(row: SourceRow, column: string, promptColumn?: string): Message[] {
  const turns = chatOrTextCell(row, column, "assistant");
  const prompt = promptColumn ?? firstFilled(row, PROMPT_COLUMNS);
  const isWhole = turns.some(({ role }) => role === "user") && (turns[0]?.role !== "assistant" || prompt === undefined);
  if (isWhole) {
    const [opening] = prompt !== undefined && holdsChat(row, prompt, "user") ? chatCell(row, prompt) : [];
    const lacksSystem = opening?.role === "system" && turns[0]?.role !== "system";
    return withSystemColumn(row, lacksSystem ? [opening, ...turns] : turns);
  }
  const whole = prompt === undefined ? transcript(cellText(row, column)) : undefined;
  return withSystemColumn(row, whole ?? [...promptTurns(row, prompt ?? "prompt"), ...turns]);
}

/** Puts the row's `system` column at the start of the chat. Bedrock writes that column as a list of text blocks. */
export function withSystemColumn(row: SourceRow, chat: Message[]): Message[] {
  return ["system", "system_prompt"].reduce((messages, column) => withSystemCell(row, column, messages), chat);
}

function withSystemCell(row: SourceRow, column: string, chat: Message[]): Message[] {
  if (!firstFilled(row, [column])) return chat;
  const blocks = systemBlocksSchema.safeParse(parseIfJson(findCell(row.values, column))).data;
  const content = blocks?.map(({ text }) => text).join("\n") ?? cellText(row, column);
  if (isBlank(content)) return chat;
  if (chat[0]?.role !== "system") return [{ role: "system", content }, ...chat];
  if (textOf(chat[0]).includes(content.trim())) return chat;
  throw lineError(row.line, `"${column}" and the chat's own system message differ. Keep one of them.`);
}

function promptTurns(row: SourceRow, column: string): Message[] {
  if (holdsChat(row, column, "user")) return withHistory(row, chatCell(row, column));
  const asked = cellText(row, column);
  const contexts = CONTEXT_COLUMNS.filter((name) => name !== column && !isBlank(findCell(row.values, name)))
    .map((name) => cellText(row, name))
    // A `prompt` is often an instruction and its input, already joined.
    .filter(
      (text) =>
        column === "instruction" || !(text.length > 30 ? asked.includes(text) : asked.split("\n").includes(text)),
    );
  return withHistory(row, [{ role: "user", content: [asked, ...contexts].join("\n\n") }]);
}

/** Anthropic's HH-RLHF writes a chat as one text, with "Human:" and "Assistant:" after blank lines. */
function transcript(text: string): Message[] | undefined {
  if (!/^\s*Human:/.test(text)) return undefined;
  return text
    .trim()
    .split(/\r?\n\r?\n(?=Human:|Assistant:)/)
    .map((turn) => ({
      role: turn.startsWith("Human:") ? "user" : "assistant",
      content: turn.replace(/^\w+:/, "").trim(),
    }));
}

/** Inserts the exchanges in the row's `history` column at the start of the chat, after any system message. */
function withHistory(row: SourceRow, chat: Message[]): Message[] {
  if (!firstFilled(row, ["history"])) return chat;
  const pairs = historySchema.safeParse(parseCell(row, "history")).data;
  if (!pairs) throw lineError(row.line, '"history" must be a list of pairs, such as [["Hi", "Hello"]].');
  const history = pairs.flatMap(([asked, said]): Message[] => [
    { role: "user", content: asked },
    { role: "assistant", content: said },
  ]);
  return chat.toSpliced(chat[0]?.role === "system" ? 1 : 0, 0, ...history);
}
