import { yieldToRequests } from "../../event-loop.ts";
import { scoreChange } from "../../statistics/paired.ts";
import { type ComparedRun, pairsOf, scoresOf, sharedScorers } from "./compare.ts";
import type { ScoreFlipQuery } from "./comparison.ts";
import type { ScoreColumns } from "./rows.ts";

interface RowScoreChange {
  readonly scorer: string;
  readonly delta: number;
  readonly baseline: RowScore;
  readonly candidate: RowScore;
}

/** A row's score in one run, and the index of the repeat that best shows its difference from the other run. */
export interface RowScore {
  readonly value: number;
  readonly sample: number;
}

/** Counts the rows whose score changed, and returns those from `start` to `end`, worst drop first. */
export async function changedRows(
  baseline: ComparedRun,
  candidate: ComparedRun,
  { scorer: wanted, change }: Pick<ScoreFlipQuery, "scorer" | "change">,
  { start, end }: { start: number; end: number },
): Promise<{ total: number; rows: RowScoreChange[] }> {
  const pairs = await pairsOf(baseline, candidate);
  const scorers = wanted === undefined ? sharedScorers(baseline, candidate) : [wanted];
  const forEachChange = async (visit: (delta: number, scorer: string, pair: number) => void): Promise<void> => {
    for (const scorer of scorers) {
      await yieldToRequests();
      const [before, after] = [scoresOf(baseline, scorer).value, scoresOf(candidate, scorer).value];
      pairs.baseline.forEach((row, pair) => {
        const delta = scoreChange(before[row] as number, after[pairs.candidate[pair] as number] as number);
        if ((delta > 0 && change !== "regressed") || (delta < 0 && change !== "improved")) visit(delta, scorer, pair);
      });
    }
  };

  // To save memory, only the deltas are sorted. That gives the position of the first row with each delta on the page,
  // and a second pass puts the rows in those positions.
  const sizes = new Float64Array(scorers.length * pairs.baseline.length);
  let total = 0;
  await forEachChange((delta) => {
    sizes[total++] = delta;
  });
  await yieldToRequests();
  const sorted = sizes.subarray(0, total).sort();
  const places = new Map<number, number>();
  for (const [i, delta] of sorted.subarray(start, end).entries()) {
    if (!places.has(delta)) places.set(delta, i === 0 ? sorted.indexOf(delta) : start + i);
  }
  const rows = new Array<RowScoreChange>(sorted.subarray(start, end).length);
  await forEachChange((delta, scorer, pair) => {
    const place = places.get(delta);
    if (place === undefined) return;
    places.set(delta, place + 1);
    if (place < start || place >= end) return;
    rows[place - start] = {
      scorer,
      delta,
      baseline: rowScore(scoresOf(baseline, scorer), pairs.baseline[pair] as number, delta < 0),
      candidate: rowScore(scoresOf(candidate, scorer), pairs.candidate[pair] as number, delta > 0),
    };
  });
  return { total, rows };
}

function rowScore({ value, best, worst }: ScoreColumns, row: number, isHigher: boolean): RowScore {
  return { value: value[row] as number, sample: (isHigher ? best : worst)[row] as number };
}
