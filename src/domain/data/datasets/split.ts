import { z } from "zod";
import { groupBy } from "../../collections.ts";
import { Pcg64 } from "../../random.ts";

/** The size of a test set: a fraction of the rows if it is under 1, and otherwise a number of rows. */
export const testSizeSchema = z
  .number()
  .min(0)
  .refine((size) => size < 1 || Number.isInteger(size), "expected a share under 1, or a whole number of rows");

const COMMON_SHARE = 0.85;

/** What a train/test split compares to find related rows. The texts are only tested for equality, so hashes will do. */
export interface SplitKeys {
  /** The user's text up to each of their turns. The last item is the whole question. */
  readonly questions: readonly string[];
  /** The row's system message. */
  readonly system?: string | undefined;
  /** The row's value in the `group_by` column. */
  readonly group?: string | undefined;
  /** The row's expected reply. */
  readonly label?: string | undefined;
}

export function rowsToHoldOut(testSize: number, rowCount: number): number {
  return testSize > 0 && testSize < 1 ? Math.max(1, Math.round(testSize * rowCount)) : testSize;
}

/**
 * Holds out at most `testSize` rows, or one group if every group is larger. Related rows stay on one side, and labels
 * keep their proportions. Both parts are shuffled. Unrelated, unlabelled rows are split exactly as in tinker-cookbook.
 */
export function splitRows<Row>(
  rows: readonly Row[],
  testSize: number,
  seed: number,
  keys: readonly SplitKeys[] = [],
): { train: Row[]; test: Row[] } {
  const groups = keys.length > 0 ? relatedRows(keys) : rows.map((_, index) => [index]);
  const random = new Pcg64(seed);
  const candidates = stratified(random.shuffle(groups), keys, random);
  const wanted = rowsToHoldOut(testSize, rows.length);
  const heldOut = new Set<number>();
  for (const group of candidates) {
    if (heldOut.size + group.length <= wanted) for (const index of group) heldOut.add(index);
  }
  if (wanted > 0 && heldOut.size === 0) {
    for (const index of candidates.toSorted((a, b) => a.length - b.length)[0] ?? []) heldOut.add(index);
  }
  const order = new Pcg64(seed).permutation(rows.length);
  const part = (isTest: boolean): Row[] => order.filter((i) => heldOut.has(i) === isTest).map((i) => rows[i] as Row);
  return { train: part(false), test: part(true) };
}

/**
 * Groups the indices of rows that must stay on the same side of a split. Two rows are related if they share a `group`,
 * or if one asks the other's whole question at any turn. Text that nearly every row has, such as "Summarise this",
 * relates no rows. A row whose whole question is such a text is matched by its system message instead.
 */
export function relatedRows(keys: readonly SplitKeys[]): number[][] {
  const parents = keys.map((_, index) => index);
  const rootOf = (index: number): number => {
    let at = index;
    while (parents[at] !== at) at = parents[at] = parents[parents[at] as number] as number;
    return at;
  };
  const join = (index: number, other: number | undefined): void => {
    if (other !== undefined) parents[rootOf(index)] = rootOf(other);
  };

  const isCommon = commonTexts(keys);
  const topics = keys.map(({ questions, system }) =>
    [questions.at(-1), system].find((text) => text !== undefined && !isCommon(text)),
  );
  const askers = new Map(topics.map((topic, index) => [topic, index]));
  const members = new Map(keys.map(({ group }, index) => [group, index]));
  for (const [index, { questions, group }] of keys.entries()) {
    for (const text of [...questions, topics[index]]) if (text !== undefined) join(index, askers.get(text));
    if (group !== undefined) join(index, members.get(group));
  }
  return [...groupBy(keys.keys(), rootOf).values()];
}

function commonTexts(keys: readonly SplitKeys[]): (text: string) => boolean {
  const counts = new Map<string | undefined, number>();
  for (const { questions, system } of keys) {
    for (const text of [...questions, system]) counts.set(text, (counts.get(text) ?? 0) + 1);
  }
  return (text) => (counts.get(text) ?? 0) >= COMMON_SHARE * keys.length;
}

/**
 * Orders the groups so that any prefix has each label in proportion, and a label's last group comes at the very end.
 * Replies are treated as labels if, on average, at least two groups share each one.
 */
function stratified(groups: readonly number[][], keys: readonly SplitKeys[], random: Pcg64): readonly number[][] {
  const byLabel = groupBy(groups, ([first = 0]) => keys[first]?.label);
  if (byLabel.size === 1 || byLabel.size > groups.length / 2) return groups;
  const placed = [...byLabel.values()].flatMap((own) => {
    // Without a random offset, a small test set would only ever contain the most common labels.
    const offset = random.random();
    return own.map((group, rank) => ({ group, place: (rank + offset) / own.length + Number(rank === own.length - 1) }));
  });
  return placed.sort((a, b) => a.place - b.place).map(({ group }) => group);
}
