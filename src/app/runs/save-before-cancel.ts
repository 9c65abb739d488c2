import { setTimeout as pause } from "node:timers/promises";
import { cursorFrom } from "../../domain/page.ts";
import type { JobQueue } from "../../ports/job-queue.ts";
import type { RunStore } from "../../ports/run-store.ts";

const POLL_MS = 50;
const RECENT_STEPS = 20;
/** One step may be under way, with the next queued behind it. */
const STEPS_AWAITED = 2;
/** Clients give up on an answer after five minutes. */
const LONGEST_WAIT_MS = 240_000;

/**
 * Asks a run that is training to save and stop, and waits for that. A back end that takes `spareSeconds` longer than
 * its recent steps suggest is taken to be hung. Does not wait if the run has been asked already.
 */
export async function saveBeforeCancel(
  id: string,
  { store, queue }: { store: RunStore; queue: JobQueue },
  spareSeconds: number,
): Promise<void> {
  const run = await store.find(id);
  if (run?.status !== "running" || run.progress.stage !== "training" || !(await queue.askToStop(id))) return;
  const recent = { limit: 2 * RECENT_STEPS, cursor: cursorFrom(run.progress.done - RECENT_STEPS) };
  const stepSeconds = Math.max(0, ...(await store.metrics(id, recent)).data.map((step) => step["time/total"] ?? 0));
  const deadline = performance.now() + Math.min(1000 * (STEPS_AWAITED * stepSeconds + spareSeconds), LONGEST_WAIT_MS);
  while (performance.now() < deadline && (await store.find(id))?.status === "running") await pause(POLL_MS);
}
