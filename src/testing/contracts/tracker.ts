import { expect, test } from "vitest";
import type { Run, StepMetrics } from "../../domain/runs/run.ts";
import type { Tracker } from "../../ports/tracker.ts";

interface TrackerUnderTest {
  tracker: Tracker;
  /** What the tracker's own tool shows of `loss`, as [step, value]. */
  read(runId: string): Promise<number[][]> | number[][];
}

const runOf = (id: string) =>
  ({ id, kind: "sft", spec: { kind: "sft" }, created_at: "2026-01-01T00:00:00.000Z" }) as Run;

/** `forgets` is false for a tracker that cannot delete the steps that a resumed run takes again. */
export function trackerContract(
  open: () => TrackerUnderTest | Promise<TrackerUnderTest>,
  { forgets = true } = {},
): void {
  /** One attempt, from the checkpoint at `from`, which gets as far as `to`. */
  async function attempt(tracker: Tracker, id: string, from: number, to: number, loss: number) {
    const tracked = await tracker.open(runOf(id), from);
    const steps: StepMetrics[] = [];
    for (let step = tracked.nextStep; step < to; step++) steps.push({ step, loss, not_finite: null });
    await tracked.log(steps);
    return tracked.nextStep;
  }

  test("steps that are taken again appear once, and runs stay apart", async () => {
    const { tracker, read } = await open();
    await attempt(tracker, "e001", 0, 3, 0.5);
    await attempt(tracker, "e002", 0, 1, 8);
    await attempt(tracker, "e001", 1, 4, 2);
    const losses = forgets ? [0.5, 2, 2, 2] : [0.5, 0.5, 0.5, 2];
    expect(await read("e001")).toEqual([...losses.entries()]);
    expect(await read("e002")).toEqual([[0, 8]]);
  });

  test("a copy that fell behind the checkpoint asks for the steps that it lacks", async () => {
    const { tracker } = await open();
    expect(await attempt(tracker, "e001", 5, 2, 1)).toBe(0);
    expect(await attempt(tracker, "e001", 5, 700, 1)).toBe(2);
    expect(await attempt(tracker, "e001", 700, 700, 1)).toBe(700);
  });
}
