import { setTimeout as pause } from "node:timers/promises";
import { inject, injectable } from "inversify";
import { remember } from "../../domain/collections.ts";
import { hasCode } from "../../domain/errors.ts";
import { type Page, paged } from "../../domain/page.ts";
import { isFinished, type Run, type RunEvent, type StepMetrics } from "../../domain/runs/run.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { TOKENS } from "../tokens.ts";
import { Runs } from "./runs.ts";

const POLL_MS = 100;

/** One look at a run. Its steps are read after it, so a finished run comes with all of them. */
interface Look {
  readonly run: Run;
  readonly json: string;
  stepsAfter(cursor: string | undefined): AsyncIterable<StepMetrics>;
}

/**
 * Events are read from the store rather than passed on from the worker, so a stream can start anywhere, in any process,
 * and miss nothing. The streams of a run share each read, and nothing is queued for a slow one: it keeps its own cursor.
 */
@injectable()
export class RunEvents {
  private streams = 0;
  /** By run. A look leaves before it reads, so no stream is given anything older than what it has seen. */
  private readonly upcoming = new Map<string, Promise<Look>>();

  constructor(
    @inject(TOKENS.runStore) private readonly store: RunStore,
    @inject(Runs) private readonly runs: Runs,
  ) {}

  get open(): number {
    return this.streams;
  }

  /** Each step after `afterStep`, and the run whenever it changes, until it finishes. It waits out a store that is away. */
  async *follow(id: string, afterStep: string | undefined, signal: AbortSignal): AsyncGenerator<RunEvent> {
    let cursor = afterStep;
    let sent = "";
    this.streams++;
    try {
      for (let isFirst = true; !signal.aborted; isFirst = false) {
        try {
          const { run, json, stepsAfter } = await (isFirst ? this.look(id) : this.nextLook(id));
          for await (const metrics of stepsAfter(cursor)) {
            cursor = String(metrics.step);
            yield { event: "metrics", data: metrics };
          }
          if (json !== sent) yield { event: "run", data: run };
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

  private nextLook(id: string): Promise<Look> {
    return remember(this.upcoming, id, async () => {
      await pause(POLL_MS);
      this.upcoming.delete(id);
      return this.look(id);
    });
  }

  private async look(id: string): Promise<Look> {
    const run = await this.runs.get(id);
    const firstPages = new Map<string | undefined, Promise<Page<StepMetrics>>>();
    // Only first pages are kept, or a stream that catches up on a long run would hold all of it.
    const stepsAfter: Look["stepsAfter"] = (cursor) =>
      paged((page) => {
        const read = () => this.store.metrics(id, page);
        return page.cursor === cursor ? remember(firstPages, cursor, read) : read();
      }, cursor);
    return { run, json: JSON.stringify(run), stepsAfter };
  }
}
