import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { CHARTS, curvesOf, describeChart } from "../../../src/adapters/web/views/runs/charts/curves.ts";
import { syncSteps } from "../../../src/adapters/web/views/runs/charts/use-metrics.ts";
import {
  addObservation,
  formatDuration,
  type ProgressObservation,
  secondsLeft,
} from "../../../src/adapters/web/views/runs/progress.tsx";
import { collect } from "../../../src/domain/page.ts";
import type { StepMetrics } from "../../../src/domain/runs/run.ts";

const attempt = (number: number, from: number, count: number): StepMetrics[] =>
  Array.from({ length: count }, (_, i) => ({ step: from + i, "time/total": number }));

function reader(stored: readonly StepMetrics[]) {
  return async (after = -1) => {
    const rest = stored.filter(({ step }) => step > after);
    return { data: rest.slice(0, 1000), next_cursor: rest.length > 1000 ? "more" : null };
  };
}

describe("following a run's steps", () => {
  it("yields page by page, and nothing once it has caught up", async () => {
    const stored = attempt(1, 0, 2500);
    const seen = await collect(syncSteps([], reader(stored)));
    expect(seen.map((steps) => steps.length)).toEqual([1000, 1999, 2500]);
    expect(await collect(syncSteps(stored, reader(stored)))).toEqual([]);
  });

  it("ends with the stored steps, however far the run went back and came on unseen", async () => {
    const length = fc.oneof(fc.nat(3), fc.nat(2500));
    const rewound = fc.asyncProperty(length, length, length, async (kept, dropped, retaken) => {
      const held = attempt(1, 0, kept + dropped);
      const stored = [...held.slice(0, kept), ...attempt(2, kept, retaken)];
      expect((await collect(syncSteps(held, reader(stored)))).at(-1) ?? held).toEqual(stored);
    });
    await fc.assert(rewound, { seed: 1, numRuns: 50 });
  });
});

describe("a chart", () => {
  it("names the latest step and value of each run's own loss", () => {
    const histories = new Map<string, StepMetrics[]>([
      [
        "e001",
        [
          { step: 0, train_mean_nll: 2, "test/nll": 2.5 },
          { step: 1, train_mean_nll: 1.23456 },
        ],
      ],
      ["e002", [{ step: 0, dpo_loss: null }]],
      ["e003", [{ step: 0, teacher_kl: 1 }]],
    ]);
    const [loss] = CHARTS.map((chart) => describeChart(chart.title, curvesOf(chart, histories)));
    expect(loss).toBe("Loss: e001 at step 1 is 1.235; e001 held-out at step 0 is 2.5; e002 at step 0 is not finite");
  });
});

describe("the time left", () => {
  const leftAfter = (...moments: [done: number, at: number][]) =>
    secondsLeft(
      moments.reduce<readonly ProgressObservation[]>(
        (seen, [done, at]) => addObservation(seen, { stage: "training", total: 100, done, at }),
        [],
      ),
    );

  it("goes by the pace between whole steps", () => {
    expect(leftAfter([8, 900], [9, 1000])).toBeUndefined();
    expect(formatDuration(leftAfter([8, 900], [9, 1000], [9, 2000], [10, 3000]) ?? 0)).toBe("3 min 0 s");
  });

  it("starts again when the run goes back", () => {
    expect(leftAfter([8, 0], [9, 1000], [10, 2000], [5, 60_000])).toBeUndefined();
  });
});
