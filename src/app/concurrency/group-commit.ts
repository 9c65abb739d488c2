import { setImmediate as nextTurn } from "node:timers/promises";

/** The most event-loop iterations for which a growing batch stays open. */
const MAX_TURNS = 32;

/**
 * Batches writes of single items into calls of `write`. A flush to disk costs the same for one item as for many, so a
 * batch stays open for as long as each event-loop iteration adds to it.
 */
export function groupCommit<T>(write: (items: T[]) => Promise<void>): (item: T) => Promise<void> {
  let group: { items: T[]; written: Promise<void> } | undefined;

  async function flush(items: T[]): Promise<void> {
    for (let turn = 0, size = -1; turn < MAX_TURNS && items.length > size; turn++) {
      size = items.length;
      await nextTurn();
    }
    group = undefined;
    return write(items);
  }

  return (item) => {
    if (!group) {
      const items: T[] = [];
      group = { items, written: flush(items) };
    }
    group.items.push(item);
    return group.written;
  };
}
