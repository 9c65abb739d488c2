import { countsOf, mostCommon } from "../collections.ts";
import { normalizeForComparison } from "../data/datasets/comparable.ts";
import { parseIfJson } from "../data/datasets/exact-json.ts";
import type { TunesmithError } from "../errors.ts";
import { formatPercent } from "../text/quantities.ts";
import { specError } from "../validation.ts";
import { labelsIn } from "./example.ts";
import { quoted } from "./target-format.ts";
import type { MetricName, TaskName, TaskSettings } from "./tune-spec.ts";

const MAX_LABEL_LENGTH = 100;
const SEPARATORS = ["|", ";", ","];
/** With this share of the rows in one class, always answering it scores so well that accuracy says little. */
const IMBALANCED = 0.8;

/** Finds the task and its metric from a sample of targets, where the spec leaves them out. Throws when in doubt. */
export function findTask(given: Partial<TaskSettings>, targets: readonly string[]): TaskSettings {
  if (given.task !== "generation" && shareOf(targets, isPythonLiteral) >= 0.5) {
    const advice = "Write them with json.dumps, not str. If they are meant as plain text, use generation.";
    throw specError(
      "task",
      `the targets are Python lists or dicts, such as ${quoted(targets.filter(isPythonLiteral).slice(0, 1))}, and not JSON. ${advice}`,
    );
  }
  const mayHaveLists = (given.task ?? "classification") === "classification" && given.multi_label !== false;
  if (!mayHaveLists && (given.multi_label || given.label_separator)) {
    throw specError(given.multi_label ? "multi_label" : "label_separator", "this needs a task with lists of labels.");
  }
  if (mayHaveLists && (given.multi_label || given.label_separator || holdsLabelLists(targets))) {
    const label_separator = given.label_separator ?? (targets.every(isList) ? undefined : separatorOf(targets));
    const isGuess = !given.multi_label && !given.label_separator;
    if (
      isGuess &&
      label_separator &&
      new Set(targets.map((target) => labelsIn(target, label_separator).length)).size === 1
    ) {
      const fact = `every target has as many parts between "${label_separator}", so they could be one label or several`;
      throw specError("multi_label", `${fact}. Say which, with multi_label=false or multi_label=true.`);
    }
    return checkMetric({ task: "classification", multi_label: true, label_separator, metric: given.metric ?? "json" });
  }
  const task = given.task ?? taskOf(targets);
  return checkMetric({ task, metric: given.metric ?? metricOf(task, targets) });
}

function isPythonLiteral(target: string): boolean {
  return /^(\[\s*)?[[{]\s*'/.test(target) && /[\]}]$/.test(target);
}

function checkMetric(settings: TaskSettings): TaskSettings {
  const { task, multi_label, metric } = settings;
  if (metric === "json" && task !== "extraction" && !multi_label) {
    throw specError("metric", `json needs targets that are JSON, and the task is ${task}. Leave this key out.`);
  }
  if (metric === "macro_f1" && (task !== "classification" || multi_label)) {
    throw specError("metric", "macro_f1 needs a classification task with one label to a row. Leave this key out.");
  }
  return settings;
}

function taskOf(targets: readonly string[]): TaskName {
  const json = shareOf(targets, (target) => parseIfJson(target) !== target);
  if (json >= 0.9) return "extraction";
  if (json >= 0.5) throw doubt(`${formatPercent(json)} of the targets are valid JSON`, "extraction");

  const counts = countsOf(targets.map(normalizeForComparison));
  const repeated = 1 - [...counts.values()].filter((count) => count === 1).length / targets.length;
  const areShort = shareOf(targets, ({ length }) => length <= MAX_LABEL_LENGTH) >= 0.9;
  if (repeated >= (areShort ? 0.7 : 0.95) && counts.size <= targets.length / (areShort ? 2 : 5)) {
    return "classification";
  }
  const areMostlyDifferent = repeated < 0.45 || counts.size > 0.6 * targets.length;
  if (areMostlyDifferent || !areShort || targets.every(isNumber)) return "generation";
  throw doubt(`only ${formatPercent(repeated)} of the rows share their target with another row`, "classification");
}

function doubt(fact: string, other: TaskName): TunesmithError {
  return specError("task", `${fact}, so this could be ${other} or generation. Say which it is.`);
}

function metricOf(task: TaskName, targets: readonly string[]): MetricName {
  if (task === "extraction") return "json";
  // A number that shares most of its digits with the right one is still wrong.
  if (task === "generation") return targets.every(isNumber) ? "accuracy" : "chrf";
  const commonest = mostCommon(targets.map(normalizeForComparison));
  const share = shareOf(targets, (target) => normalizeForComparison(target) === commonest);
  return share >= IMBALANCED ? "macro_f1" : "accuracy";
}

function holdsLabelLists(targets: readonly string[]): boolean {
  if (shareOf(targets, isList) < 0.9) return separatorOf(targets) !== undefined;
  const labels = targets.flatMap((target) => labelsIn(target, undefined));
  return labels.length > 0 && new Set(labels).size <= labels.length / 5;
}

function isList(target: string): boolean {
  const value = parseIfJson(target);
  return Array.isArray(value) && value.every((item) => typeof item !== "object");
}

/**
 * Finds the separator of targets such as "billing; refund". A label may itself contain a comma, so the evidence needed
 * is that the parts are few and short, and that most of them also stand alone or in other lists.
 */
function separatorOf(targets: readonly string[]): string | undefined {
  const distinct = [...new Set(targets.map(normalizeForComparison))];
  if (distinct.some((target) => parseIfJson(target) !== target)) return undefined;
  return SEPARATORS.find((separator) => {
    const lists = distinct.map((target) => labelsIn(target, separator));
    const uses = countsOf(lists.flat());
    const joined = lists.filter(({ length }) => length > 1).flat();
    const areLabels = uses.size <= targets.length / 3 && joined.every(({ length }) => length <= MAX_LABEL_LENGTH);
    return areLabels && !joined.every(isNumber) && shareOf(joined, (label) => (uses.get(label) ?? 0) > 1) >= 0.8;
  });
}

function isNumber(text: string): boolean {
  return /^[-+]?\d[\d,]*(\.\d+)?$/.test(text.trim());
}

/** The share of the items that pass the test, which is 0 if there are none. */
function shareOf<T>(items: readonly T[], passes: (item: T) => boolean): number {
  return items.filter(passes).length / (items.length || 1);
}
