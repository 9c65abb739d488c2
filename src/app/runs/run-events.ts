import { setTimeout as pause } from "node:timers/promises";
import { inject, injectable } from "inversify";
import { getOrCreate } from "../../domain/collections.ts";
import { hasCode } from "../../domain/errors.ts";
import { MAX_PAGE_SIZE, type Page } from "../../domain/page.ts";
import { isFinished } from "../../domain/runs/kind-names.ts";
import type { Run, RunEvent, StepMetrics } from "../../domain/runs/run.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { TOKENS } from "../tokens.ts";
import { Runs } from "./runs.ts";

const POLL_MS = 100;

/**
 * A run as it was at one moment. Its metrics are read after the run itself, so a finished run comes with all of them.
 */
interface RunSnapshot {
  readonly run: Run;
  readonly json: string;
  stepsAfter(cursor: string | undefined): Promise<Page<StepMetrics>>;
}

/**
 * Streams a run's events. They are read from the database, not passed on by the worker, so a stream can start at any
 * step, in any process. The streams of one run share each read, and a slow one keeps its own cursor.
 */
@injectable()
export class RunEvents {
  private streams = 0;
  /**
   * The next snapshot of each run. It is removed before its query starts, so a later subscriber never gets a stale one.
   */
  private readonly upcoming = new Map<string, Promise<RunSnapshot>>();
  /** For each upcoming snapshot, the function that ends its wait. */
  private readonly waits = new Map<string, () => void>();

  constructor(
    @inject(TOKENS.runStore) private readonly store: RunStore,
    @inject(Runs) private readonly runs: Runs,
  ) {}

  get open(): number {
    return this.streams;
  }

  /**
   * Yields batches of events until the run finishes: the metrics of each step after `afterStep`, and the run whenever
   * it changes. While storage is unavailable it waits.
   */
  async *follow(id: string, afterStep: string | undefined, signal: AbortSignal): AsyncGenerator<RunEvent[]> {
    let cursor = afterStep;
    let sent = "";
    this.streams++;
    try {
      for (let isFirst = true; !signal.aborted; isFirst = false) {
        try {
          const { run, json, stepsAfter } = await (isFirst ? this.snapshot(id) : this.nextSnapshot(id));
          for (let hasMore = true; hasMore; ) {
            const { data: steps, next_cursor } = await stepsAfter(cursor);
            hasMore = next_cursor !== null;
            cursor = steps.at(-1)?.step.toString() ?? cursor;
            const events = steps.map((data): RunEvent => ({ event: "metrics", data }));
            if (!hasMore && json !== sent) events.push({ event: "run", data: run });
            if (events.length > 0) yield events;
          }
          if (isFinished(run.status)) return;
          sent = json;
        } catch (error) {
          if (!hasCode(error, "storage_unavailable")) throw error;
        }
      }
    } finally {
      this.streams--;
    }
  }

  /** Has a run's streams read it now. The worker in this process calls it when the run stops. */
  refresh(id: string): void {
    this.waits.get(id)?.();
  }

  private nextSnapshot(id: string): Promise<RunSnapshot> {
    return getOrCreate(this.upcoming, id, async () => {
      await Promise.race([pause(POLL_MS), new Promise<void>((resume) => this.waits.set(id, resume))]);
      this.waits.delete(id);
      this.upcoming.delete(id);
      return this.snapshot(id);
    });
  }

  private async snapshot(id: string): Promise<RunSnapshot> {
    const run = await this.runs.get(id);
    const pages = new Map<string | undefined, Promise<Page<StepMetrics>>>();
    const stepsAfter: RunSnapshot["stepsAfter"] = (cursor) =>
      getOrCreate(pages, cursor, async () => {
        const page = await this.store.metrics(id, { limit: MAX_PAGE_SIZE, cursor });
        // Only the last page is shared. Otherwise a stream that catches up on a long run would keep all its pages in
        // memory.
        if (page.next_cursor !== null) pages.delete(cursor);
        return page;
      });
    return { run, json: JSON.stringify(run), stepsAfter };
  }
}
