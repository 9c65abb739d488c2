import { summariseScores } from "../../domain/evaluation/score-summaries.ts";
import type { Score } from "../../domain/scoring/score.ts";
import { conclusionOf } from "../../domain/statistics/conclusion.ts";
import { scoredTrials, winnerOf } from "../../domain/tuning/trial.ts";
import type { LearningCurve } from "../../domain/tuning/tune-result.ts";
import { scorerOf } from "../../domain/tuning/tune-spec.ts";
import type { Race } from "./race/race.ts";
import { usableSeconds } from "./race/time-plan.ts";
import { roundOf } from "./run-rounds.ts";

const SHARES_OF_ROWS = [0.25, 0.5];

/**
 * The winner's validation score by its number of training rows. A predictor is fitted again on fewer rows, and a
 * fine-tune has a point for each of its rounds. Null if there is no time, or if the winner learned from no rows.
 */
export async function learningCurve(race: Race): Promise<LearningCurve | null> {
  const { spec, data, budget, standings } = race;
  const winner = winnerOf(standings.trials);
  const rounds = scoredTrials(standings.trials).filter(
    (trial) => trial.candidate === winner?.candidate && !trial.refitted,
  );
  const last = rounds.findLast(({ method }) => method === winner?.method);
  if (!last) return null;

  const fitOn = roundOf(spec, last)?.fitOn;
  const points: { rows: number; scores: readonly Score[] }[] = [];
  if (fitOn) {
    budget.show(`${last.candidate}: fitting on fewer rows, for the learning curve`);
    const secondsFor = (share: number): number =>
      share * (last.fit_seconds ?? 0) + last.validation.n / last.speed.rows_per_second;
    for (const share of SHARES_OF_ROWS.toReversed()) {
      if (secondsFor(share) > usableSeconds(race)) break;
      const rows = Math.ceil(share * data.train.length);
      const fitted = await fitOn(race, data.train.slice(0, rows), share * usableSeconds(race));
      points.unshift({
        rows,
        scores: await standings.score(await fitted.answer(data.validation.slice(0, last.validation.n))),
      });
    }
  }
  for (const trial of fitOn ? [last] : rounds.filter(({ rows }) => rows > 0)) {
    points.push({ rows: trial.rows, scores: await standings.scoresOf(trial) });
  }

  const [before, after] = points.slice(-2);
  if (!before || !after || after.rows <= before.rows) return null;
  // All the points are scored on the same rows, so that they can be compared.
  const common = Math.min(...points.map(({ scores }) => scores.length));
  const scored: LearningCurve["points"] = [];
  for (const { rows, scores } of points) {
    scored.push({ rows, validation: await summariseScores(scorerOf(spec), scores.slice(0, common)) });
  }
  const still_rising = conclusionOf(await standings.compare(before.scores, after.scores)) === "better";
  return { candidate: last.candidate, points: scored, trained_longer: !fitOn, still_rising };
}
