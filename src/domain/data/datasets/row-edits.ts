import { applyThinkPolicy, type ThinkPolicy } from "../../chat/think-tags.ts";
import { unlessInvalid } from "../../errors.ts";
import { chatOrTextCell, holdsChat } from "./chat-cells.ts";
import { findCell, findColumn, isBlank, type RowValues, type SourceRow } from "./row.ts";

/** Where the recognised shapes keep replies. */
export const REPLY_COLUMNS = [
  ...["messages", "conversations", "output", "completion", "response"],
  ...["chosen", "rejected", "preferred_output", "non_preferred_output"],
  ...["chosen_messages", "rejected_messages", "rejected_response"],
];

/** Under the names asked for, so that sources which spell a header differently end up with one column. */
export function selectColumns({ values }: SourceRow, columns: readonly string[]): RowValues {
  const cells = columns.map((name) => [name, findCell(values, name)]);
  return Object.fromEntries(cells.filter(([, cell]) => cell !== undefined));
}

/** Why the policy drops the row, if it does. */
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

/** Only a cell that has reasoning is rewritten, and a chat then takes OpenAI's shape. */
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
