import { LRUCache } from "lru-cache";
import type { Clock } from "../../../ports/clock.ts";

/** How long a poll waits for a result. Clients time out after 45 seconds, and poll again at once after "pending". */
export const POLL_TIMEOUT_MS = 30_000;

const MAX_KEPT_BYTES = 128 * 2 ** 20;
/** The minimum size that a cached result counts for, which also bounds the number of cached results. */
const MIN_RESULT_BYTES = 4096;

export type FutureResult = PromiseSettledResult<object>;

/** Holds the results that a client polls for. Recent results stay readable, because a response can be lost. */
export class FutureStore {
  private readonly pending = new Map<string, Promise<FutureResult>>();
  private readonly settled: LRUCache<string, FutureResult>;

  constructor(
    private readonly clock: Clock,
    keptBytes = MAX_KEPT_BYTES,
  ) {
    const sizeCalculation = (outcome: FutureResult): number => Math.min(sizeOf(outcome), keptBytes);
    this.settled = new LRUCache({ maxSize: keptBytes, sizeCalculation });
  }

  /** Starts the work, unless its id is already known, which means that the client is retrying. */
  start(id: string, work: () => Promise<object>): void {
    if (this.pending.has(id) || this.settled.has(id)) return;
    const outcome = Promise.allSettled([work()]).then(([outcome]) => {
      this.pending.delete(id);
      this.settled.set(id, outcome);
      return outcome;
    });
    this.pending.set(id, outcome);
  }

  async poll(id: string): Promise<FutureResult | "pending" | "gone"> {
    const outcome = this.pending.get(id);
    if (!outcome) return this.settled.get(id) ?? "gone";
    return new Promise((answer) => {
      const cancel = this.clock.after(POLL_TIMEOUT_MS, () => answer("pending"));
      void outcome.then(answer).then(cancel);
    });
  }
}

function sizeOf(outcome: FutureResult): number {
  const bytes = outcome.status === "fulfilled" && outcome.value instanceof Uint8Array ? outcome.value.length : 0;
  return MIN_RESULT_BYTES + bytes;
}
