import type { FileMetaData } from "hyparquet";
import { isRecord } from "../../../domain/collections.ts";
import { lineError, type RowValues, type SourceRow } from "../../../domain/data/datasets/row.ts";

/** What the `datasets` library stores for a row that has no label, as in a hidden test set. */
const UNLABELLED = -1;

/** Hugging Face's `datasets` stores a class label as a number, and its name in this description of the columns. */
export function featuresOf({ key_value_metadata = [] }: FileMetaData): unknown {
  const described = key_value_metadata.find(({ key }) => key === "huggingface")?.value;
  return described?.includes('"ClassLabel"') ? JSON.parse(described).info?.features : undefined;
}

/** Puts each class label's name in place of its number, also inside lists and objects. */
export function withLabelNames({ line, values }: SourceRow, features: unknown): SourceRow {
  function named(value: unknown, feature: unknown, column: string): unknown {
    if (Array.isArray(feature)) return named(value, feature[0], column);
    if (!isRecord(feature)) return value;
    const type = typeof feature._type === "string" ? feature._type : undefined;
    // A `Sequence` of objects is stored as an object of lists, so lists are followed by the value and not by the type.
    if (type !== undefined && feature.feature !== undefined) return named(value, feature.feature, column);
    if (Array.isArray(value)) return value.map((each) => named(each, feature, column));
    if (type === undefined && isRecord(value)) {
      const entries = Object.entries(value).map(([key, each]) => [key, named(each, feature[key], column || key)]);
      return Object.fromEntries(entries);
    }
    if (type !== "ClassLabel" || !Array.isArray(feature.names) || typeof value !== "number") return value;
    if (value === UNLABELLED) return null;
    if (typeof feature.names[value] === "string") return feature.names[value];
    const fault = `"${column}" has the label ${value}, but the file names only ${feature.names.length} labels, from 0.`;
    throw lineError(line, `${fault} Write the file again with the right names, or without its metadata.`);
  }
  return { line, values: named(values, features, "") as RowValues };
}
