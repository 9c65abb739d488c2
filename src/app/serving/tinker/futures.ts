import { LRUCache } from "lru-cache";
import type { Clock } from "../../../ports/clock.ts";

/** Clients give up on a poll after 45 seconds, and ask again at once when one comes back empty. */
export const POLL_MS = 30_000;

const KEPT_BYTES = 128 * 2 ** 20;
/** What an outcome counts for at the least, which bounds their number too. */
const OUTCOME_BYTES = 4096;

export type Outcome = PromiseSettledResult<object>;

/** The answers that a session's client collects later. The latest stay readable, since a reply can be lost. */
export class Futures {
  private readonly pending = new Map<string, Promise<Outcome>>();
  private readonly settled: LRUCache<string, Outcome>;

  constructor(
    private readonly clock: Clock,
    keptBytes = KEPT_BYTES,
  ) {
    const sizeCalculation = (outcome: Outcome): number => Math.min(sizeOf(outcome), keptBytes);
    this.settled = new LRUCache({ maxSize: keptBytes, sizeCalculation });
  }

  /** A known id is a retry, and starts nothing. */
  start(id: string, work: () => Promise<object>): void {
    if (this.pending.has(id) || this.settled.has(id)) return;
    const outcome = Promise.allSettled([work()]).then(([outcome]) => {
      this.pending.delete(id);
      this.settled.set(id, outcome);
      return outcome;
    });
    this.pending.set(id, outcome);
  }

  async poll(id: string): Promise<Outcome | "pending" | "gone"> {
    const outcome = this.pending.get(id);
    if (!outcome) return this.settled.get(id) ?? "gone";
    return new Promise((answer) => {
      const cancel = this.clock.after(POLL_MS, () => answer("pending"));
      void outcome.then(answer).then(cancel);
    });
  }
}

function sizeOf(outcome: Outcome): number {
  const bytes = outcome.status === "fulfilled" && outcome.value instanceof Uint8Array ? outcome.value.length : 0;
  return OUTCOME_BYTES + bytes;
}
