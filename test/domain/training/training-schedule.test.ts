import { expect, test } from "vitest";
import { TrainingSchedule, unfrozenByPhase } from "../../../src/domain/training/training-schedule.ts";

const NAMES = [1, 2, 10].flatMap((layer) => ["attn.q", "mlp.up"].map((part) => `model.layers.${layer}.${part}`));
const PHASES = [{ adapters: ["mlp"] }, { adapters: ["attn"] }];

/** One letter a step: b for a new best, r for a restore, s for a stop. */
function follow(spec, losses) {
  const plan = { batchesPerEpoch: 2, totalSteps: 8 };
  const schedule = new TrainingSchedule({ epochs: 4, eval_every: 1, test_size: 1, ...spec }, plan);
  const turns = losses.map((loss, step) => {
    const { isBest, restores, stops } = schedule.advance(step, loss);
    return `${schedule.phase}${isBest ? "b" : ""}${restores ? "r" : ""}${stops ? "s" : ""}`;
  });
  return turns.join(" ");
}

test.each([
  ["layers.1", [0, 1]],
  ["layers.2-10.mlp", [3, 5]],
  ["layers.*.attn", [0, 2, 4]],
  ["*", [0, 1, 2, 3, 4, 5]],
])("the pattern %s matches whole parts of names", (pattern, indices) => {
  expect(unfrozenByPhase([{ adapters: [pattern] }], NAMES)).toEqual([indices.map((i) => NAMES[i])]);
});

test("a stall begins the next phase with fresh patience, and ends the last", () => {
  const spec = { phases: PHASES, early_stopping: { patience: 2, min_delta: 0 }, restore_best: true };
  expect(follow(spec, [3, 2, 2, undefined, null, 1, 4, 4])).toBe("0b 0b 0 0 1r 1b 1 1s");
});

test("gains within min_delta are new bests, and count as improvement only once they add up", () => {
  const spec = { early_stopping: { patience: 2, min_delta: 0.5 } };
  expect(follow(spec, [3, 2.7, 2.4, 2.3, 2.2])).toBe("0b 0b 0b 0b 0bs");
});

test("a phase ends at its epoch, and nothing is restored when the weights are the best", () => {
  const phases = [{ ...PHASES[0], until_epoch: 1 }, PHASES[1]];
  expect(follow({ phases, restore_best: true }, [3, 2, 1])).toBe("0b 0b 1b");
  expect(follow({ phases, restore_best: true }, [3, 1, 2])).toBe("0b 0b 1r");
});

test("a stall at the planned end is not an early stop", () => {
  expect(follow({ early_stopping: { patience: 8, min_delta: 0 } }, Array(9).fill(1))).not.toContain("s");
});
