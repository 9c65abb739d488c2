import type { Metrics } from "../../../domain/training/metrics.ts";
import { collapseSigns, isCollapseWarning } from "../../../domain/training/rl/collapse.ts";
import type { RunContext } from "../../runs/run-context.ts";

/**
 * Takes each step's metrics in order, and warns of each sign of collapse the first time that it shows.
 * A resumed run first goes over the steps that it kept, so it ends with the warnings of one that never stopped.
 */
export function collapseMonitor(
  run: Pick<RunContext, "metricsAt" | "warn" | "retract">,
): (metrics: Metrics, step: number) => Promise<void> {
  const steps: Metrics[] = [];
  const raised = new Map<string, string>();
  async function see(metrics: Metrics): Promise<void> {
    steps.push(metrics);
    for (const [title, warning] of collapseSigns(steps)) {
      if (raised.has(title)) continue;
      raised.set(title, warning);
      await run.warn(warning);
    }
  }

  return async (metrics, step) => {
    if (steps.length === 0) {
      while (steps.length < step) await see((await run.metricsAt(steps.length)) ?? {});
      await run.retract((warning) => isCollapseWarning(warning) && ![...raised.values()].includes(warning));
    }
    await see(metrics);
  };
}
