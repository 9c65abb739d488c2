import { getOrCreate, isRecord } from "../../collections.ts";

export type Scalar = string | number | boolean;

/** Whether a JSON value is a text, number or boolean that says something. */
export function isScalar(value: unknown): value is Scalar {
  return value !== undefined && value !== "" && typeof value !== "object";
}

/** The number of scalars in a JSON value. It is 0 for one that is absent or empty. */
export function countScalars(value: unknown): number {
  if (typeof value !== "object" || value === null) return Number(isScalar(value));
  return Object.values(value).reduce((sum: number, part) => sum + countScalars(part), 0);
}

export function asList(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [value];
}

export function valueAt(parent: unknown, key: string): unknown {
  return isRecord(parent) && Object.hasOwn(parent, key) ? parent[key] : undefined;
}

/** The distinct items with their counts, most frequent first. */
export function tally<Item>(items: Iterable<Item>): [Item, number][] {
  const counts = new Map<Item, number>();
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

/** The JSON that most of the values without a scalar have. It is undefined if most of those are absent. */
export function usualEmpty(values: readonly unknown[], otherwise?: string): string | undefined {
  const [usual] = tally(values.filter((value) => countScalars(value) === 0).map((value) => JSON.stringify(value)));
  return usual ? usual[0] : otherwise;
}

const MAX_KEYS = 100;

/** The objects' most frequent keys, in the order that agrees best with each object's own. */
export function keysInOrder(objects: readonly object[]): string[] {
  const frequent = tally(objects.flatMap(Object.keys)).slice(0, MAX_KEYS);
  const left = new Set(frequent.map(([key]) => key));
  const orders = tally(objects.map((object) => JSON.stringify(Object.keys(object).filter((key) => left.has(key)))));
  /** For each key, how often each other key comes just before it. */
  const earlier = new Map<string, Map<string, number>>();
  for (const [order, count] of orders) {
    const keys = JSON.parse(order) as string[];
    for (let at = 1; at < keys.length; at++) {
      const counts = getOrCreate(earlier, keys[at] as string, () => new Map());
      counts.set(keys[at - 1] as string, (counts.get(keys[at - 1] as string) ?? 0) + count);
    }
  }
  const waiting = (key: string): number =>
    [...(earlier.get(key) ?? [])].reduce((sum, [other, count]) => sum + (left.has(other) ? count : 0), 0);
  const ordered: string[] = [];
  while (left.size > 0) {
    const [next] = [...left].map((key) => [key, waiting(key)] as const).reduce((a, b) => (b[1] < a[1] ? b : a));
    ordered.push(next);
    left.delete(next);
  }
  return ordered;
}
