import { countsOf, groupBy } from "../collections.ts";
import { normalizeForComparison } from "../data/datasets/comparable.ts";
import { parseIfJson } from "../data/datasets/exact-json.ts";
import type { ReplyConstraint } from "../models/constraint.ts";
import { sum } from "../statistics/moments.ts";
import { specError } from "../validation.ts";
import type { Example } from "./example.ts";
import { classesOf } from "./example.ts";
import { inferSchema, inSchemaOrder } from "./infer-schema.ts";
import type { TaskSettings } from "./tune-spec.ts";

const MAX_CLASSES = 5000;

/** How a task's targets are written. It is learned from the training rows alone. */
export interface TargetFormat {
  /** What every reply must be. Free text has no constraint. */
  readonly constraint: ReplyConstraint | undefined;
  /** The classes, each in its most common spelling. */
  readonly labels: readonly string[];
  readonly warnings: readonly string[];
}

type WithTarget = Pick<Example, "target">;

export function targetFormatOf(train: readonly WithTarget[], settings: TaskSettings): TargetFormat {
  if (settings.task === "classification") return labelFormat(train, settings);
  if (settings.task === "generation") return { constraint: undefined, labels: [], warnings: [] };
  const schema = inferSchema(train.map(({ target }) => parseIfJson(target)));
  return { constraint: { type: "json", schema }, labels: [], warnings: [] };
}

/** Returns a function that writes a target in the one way that models are taught. */
export function targetWriter(
  { constraint, labels }: TargetFormat,
  settings: TaskSettings,
): (row: WithTarget) => string {
  const spellings = new Map(labels.map((label) => [normalizeForComparison(label), label]));
  const usual = (label: string): string => spellings.get(normalizeForComparison(label)) ?? label;
  if (settings.multi_label) return (row) => JSON.stringify([...new Set(classesOf(row, settings).map(usual))].sort());
  if (constraint?.type === "json")
    return ({ target }) => JSON.stringify(inSchemaOrder(parseIfJson(target), constraint.schema));
  return ({ target }) => (constraint ? usual(target) : target);
}

function labelFormat(train: readonly WithTarget[], settings: TaskSettings): TargetFormat {
  const counts = countsOf(train.flatMap((example) => classesOf(example, settings)));
  const commonestFirst = [...counts].sort(([, a], [, b]) => b - a).map(([label]) => label);
  const spellings = groupBy(commonestFirst, normalizeForComparison);
  const labels = Array.from(spellings.values(), ([usual = ""]) => usual).sort();
  if (labels.length < 2) {
    const fact = `every training row has the label "${labels[0] ?? ""}", so there is nothing to tell apart`;
    throw specError("dataset", `${fact}. Add rows of another class, or name another target column.`);
  }
  if (labels.length > MAX_CLASSES) {
    throw specError("task", `there are ${labels.length} classes, and the limit is ${MAX_CLASSES}. Use generation.`);
  }

  const variants = [...spellings.values()].filter(({ length }) => length > 1);
  const rare = [...spellings.values()].filter((all) => sum(all.map((label) => counts.get(label) ?? 0)) < 3);
  const warnings = [
    variants.length > 0 && `Labels that differ only in case or spacing count as one: ${quoted(variants.flat())}.`,
    rare.length > 0 && `With under 3 training rows, these classes can hardly be learned: ${quoted(rare.flat())}.`,
  ].filter((warning) => warning !== false);
  const list = { type: "array", items: { enum: labels }, maxItems: labels.length };
  return {
    constraint: settings.multi_label ? { type: "json", schema: list } : { type: "labels", labels },
    labels,
    warnings,
  };
}

const LABELS_NAMED = 6;

export function quoted(labels: readonly string[]): string {
  const named = labels.slice(0, LABELS_NAMED).map((label) => JSON.stringify(label.slice(0, 60)));
  return named.join(", ") + (labels.length > LABELS_NAMED ? ` and ${labels.length - LABELS_NAMED} more` : "");
}
