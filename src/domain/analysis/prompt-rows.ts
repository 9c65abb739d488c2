import type { Message } from "../chat/message.ts";
import { checkColumnNames, describeColumns, requireColumns } from "../data/datasets/columns.ts";
import { cellText, findColumn, lineError, type SourceRow } from "../data/datasets/row.ts";
import { toChat } from "../data/datasets/row-chats.ts";
import { fillTemplate, placeholders } from "../data/datasets/row-template.ts";
import { recognisedShape } from "../data/datasets/shape-names.ts";
import { specError } from "../validation.ts";
import type { AnalysisPrompt, AnalysisSpec } from "./analysis-spec.ts";

/** A prompt before it is tokenized. For a chat row, `text` is the list of messages. */
export type RawPrompt = Omit<AnalysisPrompt, "text"> & { readonly text: string | readonly Message[] };

const FIELDS = ["target", "correct", "incorrect", "corrupted", "label"] as const;

/** Checks the spec against a dataset's column names, and returns a function that turns a row into a prompt. */
export function rowReader(spec: AnalysisSpec, available: readonly string[]): (row: SourceRow) => RawPrompt {
  const columns = spec.columns ?? ownColumns(available);
  checkColumnNames(columns, available);
  const textOf = textReader(spec, columns.input ?? findColumn("text", available), available);
  return (row) => {
    const cells = FIELDS.flatMap((field) => (columns[field] ? [[field, cellText(row, columns[field])]] : []));
    return { text: textOf(row), ...Object.fromEntries(cells) };
  };
}

/** Maps the columns that are named like prompt keys, except `target`, which changes the text and so is opt-in. */
function ownColumns(available: readonly string[]): NonNullable<AnalysisSpec["columns"]> {
  const found = FIELDS.filter((field) => field !== "target" && findColumn(field, available) !== undefined);
  return Object.fromEntries(found.map((field) => [field, field]));
}

function textReader(
  { template, columns, chat }: AnalysisSpec,
  input: string | undefined,
  available: readonly string[],
): (row: SourceRow) => RawPrompt["text"] {
  if (template !== undefined) {
    if (columns?.input !== undefined) throw specError("template", "give this or `columns.input`, not both.");
    requireColumns("template", placeholders(template), available);
    return ({ line, values }) => fillTemplate(template, values, (fault) => lineError(line, `the ${fault}`));
  }
  if (columns?.input === undefined && chat !== false && recognisedShape(available))
    return (row) => toChat(row, {}).messages;
  if (input !== undefined) return (row) => cellText(row, input);
  throw specError(
    "columns",
    `say where the text is, as in \`columns: {input: sentence}\`. ${describeColumns(available)}`,
  );
}
