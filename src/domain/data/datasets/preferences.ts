import { z } from "zod";
import type { Message } from "../../chat/message.ts";
import { isRecord } from "../../collections.ts";
import { afterLastUser } from "../../models/renderers/train-on.ts";
import { specError } from "../../validation.ts";
import { chatCell, chatOrTextCell, parseCell } from "./chat-cells.ts";
import { checkColumnNames, columnsSchema, describeColumns } from "./columns.ts";
import { cellText, findCell, findColumn, firstFilled, foldName, lineError, type SourceRow, textOfCell } from "./row.ts";
import { preferenceChat, recognisedChat, withSystemColumn } from "./shapes.ts";
import { refuseUnsupportedColumns } from "./special-columns.ts";

export const pairColumnsSchema = z.strictObject({
  input: columnsSchema.shape.input.optional(),
  chosen: z.string().min(1).default("chosen").describe("The column with the better reply"),
  rejected: z.string().min(1).default("rejected").describe("The column with the worse reply"),
});
export type PairColumns = z.infer<typeof pairColumnsSchema>;

export interface PreferencePair<T> {
  readonly chosen: T;
  readonly rejected: T;
}

/** The column names that TRL, OpenAI and LLaMA-Factory use for the chosen and the rejected reply. */
const SIDES: readonly PreferencePair<string>[] = [
  { chosen: "chosen", rejected: "rejected" },
  { chosen: "preferred_output", rejected: "non_preferred_output" },
  { chosen: "chosen_messages", rejected: "rejected_messages" },
];

/** Every set of columns that marks a preference dataset, including those of tinker-cookbook, ms-swift and Bedrock. */
const KNOWN_COLUMNS = [
  ...SIDES.map(({ chosen, rejected }) => [chosen, rejected]),
  ["comparison", "label"],
  ["rejected_response"],
  ["rejected_messages"],
  ["schemaVersion", "messages"],
];

export function mapPair<T, U>({ chosen, rejected }: PreferencePair<T>, change: (side: T) => U): PreferencePair<U> {
  return { chosen: change(chosen), rejected: change(rejected) };
}

/** Refuses a preference spec's `columns` if they do not fit the dataset's column names. No rows need to be read. */
export function checkPairColumns(columns: PairColumns | undefined, available: readonly string[]): void {
  if (columns) checkColumnNames(columns, available);
  else if (!KNOWN_COLUMNS.some((names) => names.every((name) => findColumn(name, available) !== undefined))) {
    throw specError(
      "columns",
      'the rows are not preferences (they have neither "chosen" and "rejected", nor another known shape). ' +
        "Say which columns to use, as in `columns: {input: prompt, chosen: good, rejected: bad}`. " +
        describeColumns(available),
    );
  }
}

/** A preference row's chosen and rejected chats, each with its prompt. Undefined if the row is labelled a tie. */
export function toPairOfChats(row: SourceRow, columns?: PairColumns): PreferencePair<Message[]> | undefined {
  if (columns) return mapPair(columns, (column) => preferenceChat(row, column, columns.input));
  refuseUnsupportedColumns(row);
  if (firstFilled(row, ["comparison"])) return comparedChats(row);
  const sides = SIDES.find(({ chosen }) => firstFilled(row, [chosen]));
  const rejected = sides ? undefined : rejectedBesideChat(row);
  if (rejected) return { chosen: recognisedChat(row), rejected };
  return mapPair(sides ?? pairColumnsSchema.parse({}), (column) => preferenceChat(row, column));
}

/** Reads the rejected chat of an ms-swift or Bedrock row, which stores the chosen one as an ordinary chat. */
function rejectedBesideChat(row: SourceRow): Message[] | undefined {
  if (firstFilled(row, ["rejected_messages"])) return withSystemColumn(row, chatCell(row, "rejected_messages"));
  if (firstFilled(row, ["rejected_response"])) {
    const chat = recognisedChat(row);
    return [...chat.slice(0, afterLastUser(chat)), ...chatOrTextCell(row, "rejected_response", "assistant")];
  }
  const hasCandidates = textOfCell(findCell(row.values, "messages")).includes('"candidates"');
  return hasCandidates ? recognisedChat(row, "non_preferred") : undefined;
}

function comparedChats(row: SourceRow): PreferencePair<Message[]> | undefined {
  const label = cellText(row, "label");
  const values = parseCell(row, "comparison");
  if (!isRecord(values)) {
    throw lineError(
      row.line,
      '"comparison" must be an object with prompt_conversation, completion_A and completion_B.',
    );
  }
  const comparison = { line: row.line, values };
  const chat = (completion: string): Message[] => [
    ...chatCell(comparison, "prompt_conversation"),
    ...chatOrTextCell(comparison, completion, "assistant"),
  ];
  switch (foldName(label)) {
    case "a":
      return { chosen: chat("completion_A"), rejected: chat("completion_B") };
    case "b":
      return { chosen: chat("completion_B"), rejected: chat("completion_A") };
    case "tie":
      return undefined;
    default:
      throw lineError(row.line, `"label" is ${JSON.stringify(label)}. It must be A, B or Tie.`);
  }
}
