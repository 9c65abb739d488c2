import { type Message, textOf } from "../../chat/message.ts";
import { holdsChat } from "./chat-cells.ts";
import { normalizeForComparison } from "./comparable.ts";
import { TEXT_ONLY } from "./message-dialects.ts";
import { findCell, firstFilled, hasContent, lineError, type SourceRow, textOfCell } from "./row.ts";

/** The word "false" in several languages, because a spreadsheet writes booleans to CSV in the user's language. */
const FALSE = ["false", "falsch", "faux", "falso", "onwaar", "falskt", "usann", "falsk", "fałsz", "nepravda", "ложь"];
const NOT_POSITIVE = /^(0|-1)(\.0+)?$/;

/** Columns that mean something in a known row shape but are not supported, each with the explanation to show. */
const UNSUPPORTED_COLUMNS = new Map([
  ...["image", "images", "video", "videos", "audio", "audios", "rejected_images"].map(
    (name) => [name, TEXT_ONLY] as const,
  ),
  ["chat_template_kwargs", "The chat format is chosen for the whole run, by `renderer`."],
  ["loss_scale", "Mark each message with `loss: true` or `loss: false` instead."],
  ["rejected_tools", "Both sides of a preference have the same tools."],
]);

export function refuseUnsupportedColumns(row: SourceRow): void {
  const column = firstFilled(row, [...UNSUPPORTED_COLUMNS.keys()]);
  if (column === undefined) return;
  const remedy = "To go on without the column, drop it with `tunesmith data derive --select`.";
  throw lineError(row.line, `"${column}" cannot be used. ${UNSUPPORTED_COLUMNS.get(column)} ${remedy}`);
}

/**
 * Reads an unpaired preference row's rating of its reply, from `label` (TRL, ms-swift), `kto_tag` (LLaMA-Factory) or a
 * `weight` of 0. A label equal to the reply is a class, not a rating. A label of 0 or -1 could be either: "unclear".
 */
export function ratingOf({ values }: SourceRow, chat: readonly Message[]): "bad" | "unclear" | undefined {
  const textIn = (column: string): string => textOfCell(findCell(values, column)).trim().toLowerCase();
  const [label, tag] = [textIn("label"), textIn("kto_tag")];
  if (FALSE.includes(tag) || NOT_POSITIVE.test(tag) || /^0(\.0+)?$/.test(textIn("weight"))) return "bad";
  const reply = chat.at(-1);
  if (reply?.role !== "assistant" || textOf(reply).trim().toLowerCase() === label) return undefined;
  return FALSE.includes(label) ? "bad" : NOT_POSITIVE.test(label) ? "unclear" : undefined;
}

/** The columns that some row shapes put in the prompt, but whose text is missing from this row's chat. */
export function unusedColumns(row: SourceRow, chat: readonly Message[]): string[] {
  const said = (): string => normalizeForComparison(chat.map(textOf).join("\n"));
  return ["instruction", "input", "context", "documents"].filter((column) => {
    const cell = findCell(row.values, column);
    return (
      hasContent(cell) &&
      !holdsChat({ ...row, values: { cell: textOfCell(cell) } }, "cell", "user") &&
      !said().includes(normalizeForComparison(textOfCell(cell)))
    );
  });
}
