import { useEffect, useRef, useState } from "preact/hooks";
import { TunesmithError } from "../../../../../domain/errors.ts";
import { MAX_PAGE_SIZE, type Page } from "../../../../../domain/page.ts";
import type { StepMetrics } from "../../../../../domain/runs/run.ts";
import { client, isUnreachable } from "../../../api.ts";
import type { MetricsByRun } from "./curves.ts";

/** Fetches the page of steps that follows step `after`, or the first page. */
export type MetricStepsReader = (after: number | undefined) => Promise<Page<StepMetrics>>;

/** How many steps to discard at a time when searching for the step that a resumed run restarted from. */
const REWIND_STEPS = 500;

/**
 * Yields a run's list of steps each time it changes, until it matches the service's list.
 *
 * A resumed run discards the steps after its checkpoint and repeats them, possibly between two polls, so fetching only
 * later steps would keep stale ones. Each fetch therefore includes the last known step, whose timing differs between
 * attempts, and goes further back until the two copies of that step are equal.
 */
export async function* syncSteps(
  cached: readonly StepMetrics[],
  read: MetricStepsReader,
): AsyncGenerator<readonly StepMetrics[]> {
  let steps = cached;
  let shown = cached;
  for (;;) {
    const { data, next_cursor } = await read(steps.at(-2)?.step);
    const last = steps.at(-1);
    if (last && JSON.stringify(last) !== JSON.stringify(data[0])) {
      steps = steps.slice(0, -REWIND_STEPS);
      continue;
    }
    const fresh = last ? data.slice(1) : data;
    if (fresh.length > 0) steps = steps.concat(fresh);
    if (steps !== shown) yield steps;
    shown = steps;
    if (next_cursor === null) return;
  }
}

/** A redraw reads every step, so pages that arrive close together share one. A longer run waits longer. */
const redrawAfterMs = (steps: number): number => 200 + steps / 50;

interface MetricsState {
  /** The steps of each run, in the order of the ids. Undefined until the first response arrives. */
  readonly histories?: MetricsByRun;
  readonly error?: Error;
}

/** Polls the runs' metrics. It avoids `/events`, because each stream would hold one of a browser's six connections. */
export function useMetrics(ids: readonly string[], pollMs: number): MetricsState {
  const stepsByRun = useRef(new Map<string, readonly StepMetrics[]>());
  const [state, setState] = useState<MetricsState>({});

  useEffect(() => {
    const controller = new AbortController();
    const steps = stepsByRun.current;
    for (const id of steps.keys()) if (!ids.includes(id)) steps.delete(id);
    const errors = new Map<string, Error>();
    let redraw: number | undefined;
    const show = (): void => {
      clearTimeout(redraw);
      redraw = undefined;
      const [error] = errors.values();
      if (!controller.signal.aborted)
        setState({ histories: new Map(ids.map((id) => [id, steps.get(id) ?? []])), error });
    };

    const follow = async (id: string): Promise<void> => {
      const read: MetricStepsReader = (cursor) =>
        client({ signal: controller.signal }).metrics(id).page({ limit: MAX_PAGE_SIZE, cursor: cursor?.toString() });
      for (let first = true; !controller.signal.aborted; first = false) {
        try {
          for await (const next of syncSteps(steps.get(id) ?? [], read)) {
            steps.set(id, next);
            redraw ??= setTimeout(show, redrawAfterMs(next.length));
          }
          if (errors.delete(id) || first || redraw) show();
        } catch (thrown) {
          // Any error that the service did not send is a lost connection, and the next poll retries.
          if (thrown instanceof TunesmithError && !isUnreachable(thrown)) {
            errors.set(id, thrown);
            show();
            if (thrown.code === "not_found") return;
          }
        }
        await new Promise((resolve) => setTimeout(resolve, pollMs));
      }
    };

    for (const id of ids) void follow(id);
    return () => controller.abort();
  }, [ids.join(), pollMs]);

  return state;
}
