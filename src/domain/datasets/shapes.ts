import { z } from "zod";
import type { Message } from "../chat/message.ts";
import { chatCell, structureOf, turnsCell } from "./chat-cells.ts";
import { cellText, findCell, isBlank, lineError, type SourceRow } from "./row.ts";
import { recognisedShape, SHAPE_COLUMNS, type ShapeName } from "./shape-names.ts";

export interface RowShape {
  readonly name: string;
  readonly columns: readonly string[];
  readonly read: (row: SourceRow) => Message[];
}

const historySchema = z.array(z.tuple([z.string(), z.string()]));

const READERS: Readonly<Record<ShapeName, RowShape["read"]>> = {
  "OpenAI chat": (row) => chatCell(row, "messages"),
  ShareGPT: (row) => withSystem(row, chatCell(row, "conversations")),
  preference: (row) => preferenceChat(row, "chosen"),
  Alpaca: alpacaChat,
  "prompt and completion": (row) =>
    withSystem(row, [...turnsCell(row, "prompt", "user"), ...turnsCell(row, "completion", "assistant")]),
};

export function shapeOf(available: readonly string[]): RowShape | undefined {
  const name = recognisedShape(available);
  return name && { name, columns: SHAPE_COLUMNS[name], read: READERS[name] };
}

/** Row by row, since a mix of datasets holds several shapes. Filled columns count before blank ones. */
export function recognisedChat(row: SourceRow): Message[] {
  const columns = Object.keys(row.values);
  const shape = shapeOf(columns.filter((column) => !isBlank(row.values[column]))) ?? shapeOf(columns);
  // Failing all, the row is told that it lacks the commonest shape's column.
  return shape ? shape.read(row) : chatCell(row, "messages");
}

/** One side of a preference. The column may hold a reply alone, or a whole chat that repeats the prompt. */
export function preferenceChat(row: SourceRow, column: string, promptColumn?: string): Message[] {
  const turns = turnsCell(row, column, "assistant");
  if (turns.some(({ role }) => role === "user")) return withSystem(row, turns);
  const prompt = promptColumn ?? ["prompt", "question", "instruction", "input"].find((name) => has(row, name));
  const whole = prompt === undefined ? transcript(cellText(row, column)) : undefined;
  return withSystem(row, whole ?? [...turnsCell(row, prompt ?? "prompt", "user"), ...turns]);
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

function alpacaChat(row: SourceRow): Message[] {
  const asked = ["instruction", ...(has(row, "input") ? ["input"] : [])].map((column) => cellText(row, column));
  return withSystem(row, [
    ...historyOf(row),
    { role: "user", content: asked.join("\n\n") },
    { role: "assistant", content: cellText(row, "output") },
  ]);
}

function historyOf(row: SourceRow): Message[] {
  if (!has(row, "history")) return [];
  const pairs = historySchema.safeParse(structureOf(row, "history")).data;
  if (!pairs) throw lineError(row.line, '"history" must be a list of pairs, such as [["Hi", "Hello"]].');
  return pairs.flatMap(([asked, said]): Message[] => [
    { role: "user", content: asked },
    { role: "assistant", content: said },
  ]);
}

function withSystem(row: SourceRow, chat: Message[]): Message[] {
  if (chat[0]?.role === "system" || !has(row, "system")) return chat;
  return [{ role: "system", content: cellText(row, "system") }, ...chat];
}

function has({ values }: SourceRow, column: string): boolean {
  return !isBlank(findCell(values, column));
}
