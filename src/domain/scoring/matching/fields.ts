import { getOrCreate, groupBy, isRecord } from "../../collections.ts";
import { addCounts, type KeyCounts, noCounts, toMatchCounts } from "../../statistics/corpus.ts";
import type { Score } from "../score.ts";
import { f1Of, occurrences, sharedCount } from "./f1.ts";

export interface FieldRules {
  readonly case_sensitive: boolean;
  readonly ordered_lists: boolean;
}

/** The name of the field of a JSON text that is neither an object nor a list. */
const WHOLE_VALUE = "(value)";
/** A longer path is reported under its beginning, or one long key could be stored once for each field below it. */
const MAX_PATH = 200;
/** With more unequal items than this in a list, they are paired in order, because trying every pair is quadratic. */
const MAX_ITEMS_TO_ALIGN = 100;

/**
 * Counts the fields that a reply shares with a target. A field is a text, number or boolean, and is named by its path,
 * such as `items[].price`. Null, "", [] and {} hold no field, so each equals a missing key.
 */
export class FieldCounter {
  private readonly byPath = new Map<string, KeyCounts>();

  constructor(private readonly rules: FieldRules) {}

  add(path: string, counts: KeyCounts): void {
    addCounts(getOrCreate(this.byPath, path.slice(0, MAX_PATH) || WHOLE_VALUE, noCounts), counts);
  }

  compare(given: unknown, wanted: unknown, path: string): void {
    const [reply, target] = [this.leafOf(given), this.leafOf(wanted)];
    if (reply !== undefined || target !== undefined) {
      const counts = { given: Number(reply !== undefined), wanted: Number(target !== undefined) };
      this.add(path, { matched: Number(reply === target), ...counts });
    }
    if (isRecord(given) || isRecord(wanted)) {
      const [replies, targets] = [entriesOf(given), entriesOf(wanted)];
      const prefix = path && `${path.slice(0, MAX_PATH)}.`;
      for (const key of new Set([...targets.keys(), ...replies.keys()])) {
        this.compare(replies.get(key), targets.get(key), prefix + key);
      }
    }
    if (Array.isArray(given) || Array.isArray(wanted)) {
      const [replies, targets] = [itemsOf(given), itemsOf(wanted)];
      if (this.rules.ordered_lists) this.compareInOrder(replies, targets, `${path}[]`);
      else this.compareInAnyOrder(replies, targets, `${path}[]`);
    }
  }

  /** Pairs each item with at most one other, so that values which belong to different items do not match. */
  compareInAnyOrder(given: readonly unknown[], wanted: readonly unknown[], path: string): void {
    if (Math.min(given.length, wanted.length) === 0 || Math.max(given.length, wanted.length) === 1) {
      this.compareInOrder(given, wanted, path);
      return;
    }
    const unpaired = groupBy(wanted, (item) => this.canonical(item));
    const replies = new Set<ListItem>();
    for (const value of given) {
      const equal = unpaired.get(this.canonical(value));
      if (equal?.length) this.compare(value, equal.pop(), path);
      else replies.add({ value });
    }
    const targets = new Set([...unpaired.values()].flat().map((value): ListItem => ({ value })));
    for (const { reply, target } of this.likeliestPairs([...replies], [...targets])) {
      if (!replies.has(reply) || !targets.has(target)) continue;
      replies.delete(reply);
      targets.delete(target);
      this.compare(reply.value, target.value, path);
    }
    const valuesOf = (items: Set<ListItem>): unknown[] => Array.from(items, ({ value }) => value);
    this.compareInOrder(valuesOf(replies), valuesOf(targets), path);
  }

  /** The row's own F1, with its counts and the fields that differ. */
  score(): Score & { value: number } {
    const total = noCounts();
    for (const counts of this.byPath.values()) addCounts(total, counts);
    const differing = [...this.byPath].filter(([, counts]) => f1Of(counts) < 1).map(([path]) => path);
    const more = differing.length > PATHS_NAMED ? ` and ${differing.length - PATHS_NAMED} more` : "";
    return {
      value: f1Of(total),
      ...(differing.length > 0 && { reason: `These differ: ${differing.slice(0, PATHS_NAMED).join(", ")}${more}.` }),
      counts: toMatchCounts(this.byPath),
    };
  }

  private compareInOrder(given: readonly unknown[], wanted: readonly unknown[], path: string): void {
    for (let i = 0; i < Math.max(given.length, wanted.length); i++) this.compare(given[i], wanted[i], path);
  }

  /** The pairs of items that share a field, those that share the most first. */
  private likeliestPairs(replies: ListItem[], targets: ListItem[]): { reply: ListItem; target: ListItem }[] {
    if (Math.max(replies.length, targets.length) > MAX_ITEMS_TO_ALIGN) return [];
    const withFields = (item: ListItem) => ({ item, fields: occurrences(this.fieldsOf(item.value, "", [])) });
    const wanted = targets.map(withFields);
    return replies
      .map(withFields)
      .flatMap(({ item: reply, fields }) =>
        wanted.map((target) => ({ reply, target: target.item, shared: sharedCount(fields, target.fields) })),
      )
      .filter(({ shared }) => shared > 0)
      .sort((a, b) => b.shared - a.shared);
  }

  /** Appends each field of a value to `fields`, as its path and its value. */
  private fieldsOf(value: unknown, path: string, fields: string[]): string[] {
    const leaf = this.leafOf(value);
    if (leaf !== undefined) fields.push(`${path}=${leaf}`);
    for (const item of itemsOf(value)) this.fieldsOf(item, path, fields);
    for (const [key, item] of entriesOf(value)) this.fieldsOf(item, `${path}.${key}`.slice(0, MAX_PATH), fields);
    return fields;
  }

  /** A text that is the same for values that match in every field. It is empty for a value without fields. */
  private canonical(value: unknown): string {
    if (Array.isArray(value)) {
      const items = value.map((item) => this.canonical(item));
      if (!items.some(Boolean)) return "";
      return `[${this.rules.ordered_lists ? items : items.filter(Boolean).sort()}]`;
    }
    if (!isRecord(value)) return this.leafOf(value) ?? "";
    const entries = Object.entries(value).flatMap(([key, item]) => {
      const text = this.canonical(item);
      return text ? [`${JSON.stringify(key)}:${text}`] : [];
    });
    return entries.length > 0 ? `{${entries.sort()}}` : "";
  }

  /** A field's value as JSON, or undefined for anything that is not a field. */
  private leafOf(value: unknown): string | undefined {
    if (value === undefined || value === "" || typeof value === "object") return undefined;
    return JSON.stringify(typeof value === "string" && !this.rules.case_sensitive ? value.toLowerCase() : value);
  }
}

const PATHS_NAMED = 5;

/** An item in a wrapper of its own, so that a set can hold equal items. */
interface ListItem {
  readonly value: unknown;
}

function entriesOf(value: unknown): Map<string, unknown> {
  return new Map(isRecord(value) ? Object.entries(value) : []);
}

function itemsOf(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}
