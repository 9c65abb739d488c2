import { sum } from "../../../domain/statistics/moments.ts";
import type { ScoredTrial } from "../../../domain/tuning/trial.ts";
import { holderOf, winnerOf } from "../../../domain/tuning/trial.ts";
import type { Race } from "./race.ts";
import type { TuningData } from "./split-data.ts";
import type { Standings } from "./standings.ts";

/** How a tune run divides its time. Every figure follows from the speeds that its trials measured. */

type Timing = Pick<Race, "budget" | "data" | "standings">;

/** Checking and starting an SFT or eval run, and summing it up. */
export const CHILD_START_SECONDS = 1;
/** The most of the budget that is kept for testing a model. A slower one is tested on a sample of the test rows. */
const TEST_SHARE = { winner: 0.3, baseline: 0.1 };
const VALIDATION_SHARE = 0.08;
/** The most that is kept for the suspects and the learning curve, which take about three fits together. */
const CHECKS_SHARE = 0.12;
/** Kept back for starting the command and for estimates that turn out short. */
const SLACK_SHARE = 0.03;
const MARGIN = 1.2;

export function testSeconds({ budget, data }: Timing, { speed }: ScoredTrial, role: keyof typeof TEST_SHARE): number {
  return Math.min(
    TEST_SHARE[role] * budget.total,
    CHILD_START_SECONDS + (MARGIN * data.testRows) / speed.rows_per_second,
  );
}

export function validationSeconds({ budget }: Timing): number {
  return VALIDATION_SHARE * budget.total;
}

/** The seconds to fit a model again with the validation rows, or undefined if it is not to be refitted. */
export function refitSeconds({ data }: Timing, { fit_seconds, speed, refitted }: ScoredTrial): number | undefined {
  if (fit_seconds === undefined || refitted || !isWorthRefitting(data)) return undefined;
  const growth = 1 + data.validation.length / data.train.length;
  return MARGIN * growth * fit_seconds + data.validation.length / speed.rows_per_second;
}

/** The winner, and the baseline if that is another model. */
export function finalists({ trials }: Standings): { trial: ScoredTrial; role: "winner" | "baseline" }[] {
  const [winner, baseline] = [winnerOf(trials), holderOf(trials, "baseline")];
  return [
    ...(winner ? [{ trial: winner, role: "winner" } as const] : []),
    ...(baseline && baseline !== winner ? [{ trial: baseline, role: "baseline" } as const] : []),
  ];
}

export function usableSeconds({ budget }: Timing): number {
  return budget.left - SLACK_SHARE * budget.total;
}

export function secondsBeforeTests(race: Timing): number {
  return usableSeconds(race) - sum(finalists(race.standings).map(({ trial, role }) => testSeconds(race, trial, role)));
}

export function spareSeconds(race: Timing): number {
  const trials = finalists(race.standings).map(({ trial }) => trial);
  const checks = Math.min(CHECKS_SHARE * race.budget.total, 3 * (trials[0]?.fit_seconds ?? 0));
  return secondsBeforeTests(race) - sum(trials.map((trial) => refitSeconds(race, trial) ?? 0)) - checks;
}

/** A refit is not worth its time when the validation rows would add under 3% to the training rows. */
export function isWorthRefitting({ train, validation }: TuningData): boolean {
  return validation.length >= 0.03 * train.length;
}
