import type { Message } from "../chat/message.ts";
import { checkColumnNames, describeColumns, requireColumns } from "../data/datasets/columns.ts";
import { cellText, findColumn, lineError, type SourceRow } from "../data/datasets/row.ts";
import { toChat } from "../data/datasets/row-chats.ts";
import { fillTemplate, placeholders } from "../data/datasets/row-template.ts";
import { recognisedShape } from "../data/datasets/shape-names.ts";
import { specError } from "../validation.ts";
import type { AnalysisSpec, Prompt } from "./analysis-spec.ts";

/** A prompt before it has tokens. A chat row's text is its messages. */
export type Written = Omit<Prompt, "text"> & { readonly text: string | readonly Message[] };

const FIELDS = ["target", "correct", "incorrect", "corrupted", "label"] as const;

/** Checks the spec against a dataset's column names, and returns what reads its rows. */
export function rowReader(spec: AnalysisSpec, available: readonly string[]): (row: SourceRow) => Written {
  const columns = spec.columns ?? ownColumns(available);
  checkColumnNames(columns, available);
  const textOf = textReader(spec, columns.input ?? findColumn("text", available), available);
  return (row) => {
    const cells = FIELDS.flatMap((field) => (columns[field] ? [[field, cellText(row, columns[field])]] : []));
    return { text: textOf(row), ...Object.fromEntries(cells) };
  };
}

/** Columns that are named as a prompt's keys need no mapping. A target changes the text, so it must be asked for. */
function ownColumns(available: readonly string[]): NonNullable<AnalysisSpec["columns"]> {
  const found = FIELDS.filter((field) => field !== "target" && findColumn(field, available) !== undefined);
  return Object.fromEntries(found.map((field) => [field, field]));
}

function textReader(
  { template, columns, chat }: AnalysisSpec,
  input: string | undefined,
  available: readonly string[],
): (row: SourceRow) => Written["text"] {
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
