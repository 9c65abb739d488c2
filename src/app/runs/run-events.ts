import { setTimeout as pause } from "node:timers/promises";
import { inject, injectable } from "inversify";
import { getOrCreate } from "../../domain/collections.ts";
import { hasCode } from "../../domain/errors.ts";
import { MAX_PAGE_SIZE, type Page } from "../../domain/page.ts";
import { isFinished, type Run, type RunEvent, type StepMetrics } from "../../domain/runs/run.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { TOKENS } from "../tokens.ts";
import { Runs } from "./runs.ts";

const POLL_MS = 100;

/** One look at a run. Its steps are read after it, so a finished run comes with all of them. */
interface RunSnapshot {
  readonly run: Run;
  readonly json: string;
  stepsAfter(cursor: string | undefined): Promise<Page<StepMetrics>>;
}

/**
 * Events are read from the store rather than passed on from the worker, so a stream can start anywhere, in any process,
 * and miss nothing. The streams of a run share each read, and nothing is queued for a slow one: it keeps its own cursor.
 */
@injectable()
export class RunEvents {
  private streams = 0;
  /** By run. A look leaves before it reads, so no stream is given anything older than what it has seen. */
  private readonly upcoming = new Map<string, Promise<RunSnapshot>>();

  constructor(
    @inject(TOKENS.runStore) private readonly store: RunStore,
    @inject(Runs) private readonly runs: Runs,
  ) {}

  get open(): number {
    return this.streams;
  }

  /** In batches: each step after `afterStep`, and the run when it changes, until it finishes. It waits out an outage. */
  async *follow(id: string, afterStep: string | undefined, signal: AbortSignal): AsyncGenerator<RunEvent[]> {
    let cursor = afterStep;
    let sent = "";
    this.streams++;
    try {
      for (let isFirst = true; !signal.aborted; isFirst = false) {
        try {
          const { run, json, stepsAfter } = await (isFirst ? this.look(id) : this.nextLook(id));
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

  private nextLook(id: string): Promise<RunSnapshot> {
    return getOrCreate(this.upcoming, id, async () => {
      await pause(POLL_MS);
      this.upcoming.delete(id);
      return this.look(id);
    });
  }

  private async look(id: string): Promise<RunSnapshot> {
    const run = await this.runs.get(id);
    const pages = new Map<string | undefined, Promise<Page<StepMetrics>>>();
    const stepsAfter: RunSnapshot["stepsAfter"] = (cursor) =>
      getOrCreate(pages, cursor, async () => {
        const page = await this.store.metrics(id, { limit: MAX_PAGE_SIZE, cursor });
        // Or a stream that catches up on a long run would hold all of it.
        if (page.next_cursor !== null) pages.delete(cursor);
        return page;
      });
    return { run, json: JSON.stringify(run), stepsAfter };
  }
}
