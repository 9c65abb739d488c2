import type { TimeSlice } from "../../event-loop.ts";

/** A calculation that yields wherever it may be paused. */
export type Steps<Result> = Generator<void, Result>;

export function finish<Result>(steps: Steps<Result>): Result {
  let step = steps.next();
  while (!step.done) step = steps.next();
  return step.value;
}

export async function finishWithPauses<Result>(steps: Steps<Result>, slice: TimeSlice): Promise<Result> {
  let step = steps.next();
  for (; !step.done; step = steps.next()) if (slice.isOver) await slice.next();
  return step.value;
}
