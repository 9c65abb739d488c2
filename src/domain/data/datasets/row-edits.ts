import { applyThinkPolicy, type ThinkPolicy } from "../../chat/think-tags.ts";
import { unlessInvalid } from "../../errors.ts";
import { chatOrTextCell, holdsChat } from "./chat-cells.ts";
import { findCell, findColumn, isBlank, type RowValues, type SourceRow } from "./row.ts";

/** The columns in which the known row shapes store replies. */
export const REPLY_COLUMNS = [
  ...["messages", "conversations", "output", "completion", "response"],
  ...["chosen", "rejected", "preferred_output", "non_preferred_output"],
  ...["chosen_messages", "rejected_messages", "rejected_response"],
];

/** Keeps only these columns, renamed as given, so that sources which spell a header differently share one column. */
export function selectColumns({ values }: SourceRow, columns: readonly string[]): RowValues {
  const cells = columns.map((name) => [name, findCell(values, name)]);
  return Object.fromEntries(cells.filter(([, cell]) => cell !== undefined));
}

/** The reason why a think policy drops this row, or undefined if the row is kept. */
export function thinkPolicyViolation(
  row: SourceRow,
  policy: ThinkPolicy,
  columns: readonly string[],
): string | undefined {
  const chats = unlessInvalid(() =>
    filledColumns(row, columns).map((column) => chatOrTextCell(row, column, "assistant")),
  );
  if (!chats?.length) return "no readable reply";
  const meets = (rule: ThinkPolicy): boolean =>
    chats.every((chat) => unlessInvalid(() => applyThinkPolicy(chat, rule)));
  if (policy === "strip") return meets(policy) ? undefined : "no answer beside reasoning";
  if (!meets("allow")) return "malformed think tags";
  return meets(policy) ? undefined : "not reasoning followed by an answer";
}

/** Removes reasoning from a row's replies. Only cells with reasoning change, and their chats take OpenAI's format. */
export function stripReasoning(row: SourceRow, columns: readonly string[]): RowValues {
  const rewritten = filledColumns(row, columns).flatMap((column) => {
    const chat = chatOrTextCell(row, column, "assistant");
    const stripped = applyThinkPolicy(chat, "strip");
    if (stripped.every(({ content }, i) => content === chat[i]?.content)) return [];
    return [[column, holdsChat(row, column, "assistant") ? stripped : stripped[0]?.content]];
  });
  return { ...row.values, ...Object.fromEntries(rewritten) };
}

function filledColumns({ values }: SourceRow, columns: readonly string[]): string[] {
  return columns
    .flatMap((name) => findColumn(name, Object.keys(values)) ?? [])
    .filter((column) => !isBlank(values[column]));
}
