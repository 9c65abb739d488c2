import { mostCommon } from "../../domain/collections.ts";
import type { ErrorCode } from "../../domain/errors.ts";
import { TunesmithError } from "../../domain/errors.ts";
import type { EvalSample } from "../../domain/evaluation/sample.ts";
import { evalSampleSchema, targetsOf } from "../../domain/evaluation/sample.ts";
import { compareScores, summariseScores } from "../../domain/evaluation/score-summaries.ts";
import { Pcg64 } from "../../domain/random.ts";
import { BEST_CHECKPOINT, checkpointModel } from "../../domain/runs/checkpoint.ts";
import type { Score } from "../../domain/scoring/score.ts";
import { scorerName } from "../../domain/scoring/scorers/scorers.ts";
import { conclusionOf } from "../../domain/statistics/conclusion.ts";
import { formatCount } from "../../domain/text/quantities.ts";
import type { ScoredTrial, Trial } from "../../domain/tuning/trial.ts";
import type { TuneResult } from "../../domain/tuning/tune-result.ts";
import { scorerOf } from "../../domain/tuning/tune-spec.ts";
import type { Race } from "./race/race.ts";
import type { ReplyScorer } from "./race/standings.ts";
import { CHILD_START_SECONDS, finalists, testSeconds, usableSeconds } from "./race/time-plan.ts";
import { concurrencyFor } from "./validation.ts";

/** Even when time has run out, a model answers this many test rows, since a run without a score is worth little. */
const MIN_TEST_ROWS = 30;
/** A test may take this share of the budget beyond its time, if it can then use all the test rows. */
const STRETCH = 0.03;
/** A test that is slower than expected is cut short once it is late by this share of the budget. */
const OVERRUN = 0.05;
/** The most of the budget that a slow baseline gets, even if more is left. */
const BASELINE_LIMIT = 0.15;

type TestFindings = Pick<TuneResult, "test" | "eval" | "baseline" | "chance" | "learned">;

interface TestedModel {
  readonly trial: ScoredTrial;
  readonly eval: string;
  /** The scored samples by row, in the order of the rows. */
  readonly samples: ReadonlyMap<number, EvalSample>;
}

/** Scores the winner and the baseline on the test rows, each in one eval run, and compares them with each other and with chance. */
export async function testFinalists(
  race: Race,
  score: ReplyScorer,
  dollarsLeft: number | undefined,
): Promise<TestFindings> {
  const { spec, data, run } = race;
  const [first, second] = finalists(race.standings);
  if (!first) throw new Error("No candidate made a model.");
  const keptForBaseline = second ? testSeconds(race, second.trial, second.role) : 0;
  const best = checkpointModel(run.id, BEST_CHECKPOINT);
  const dollars =
    dollarsLeft === undefined
      ? undefined
      : dollarsLeft / [first, second].filter((each) => each && isRival(race, each.trial)).length;
  const winner = await test(race, first.trial, best, usableSeconds(race) - keptForBaseline, dollars);
  const baseline = second
    ? await test(
        race,
        second.trial,
        second.trial.name,
        Math.min(usableSeconds(race), BASELINE_LIMIT * race.budget.total),
        dollars,
      )
    : winner;

  const scorer = scorerOf(spec);
  const scoresOf = ({ samples }: TestedModel, rows: readonly number[]): Score[] =>
    rows.map((row) => samples.get(row)?.scores[scorerName(scorer)] as Score);
  const groupsOf = (rows: readonly number[]): number[] | undefined =>
    data.testGroups && rows.map((row) => data.testGroups?.[row] as number);
  const rows = [...winner.samples.keys()];
  const shared = rows.filter((row) => baseline.samples.has(row));
  const own = scoresOf(winner, rows);

  async function beside(other: readonly Score[], among: readonly number[]): Promise<TestFindings["chance"]> {
    const { delta, ci95, p_value } = await compareScores(scorer, other, scoresOf(winner, among), groupsOf(among));
    return { test: await summariseScores(scorer, other, groupsOf(among)), delta, ci95, p_value };
  }

  const samples = [...winner.samples.values()];
  const asked = samples.map((sample) => ({ prompt: [], target: targetsOf(sample)[0] ?? "" }));
  const commonest = mostCommon(data.train.map(({ target }) => target)) ?? "";
  const guesses = [
    samples.map(() => commonest),
    new Pcg64(spec.seed).shuffle(samples.map(({ output }) => output ?? "")),
  ];
  const chances: TestFindings["chance"][] = [];
  for (const replies of guesses) chances.push(await beside(await score(asked, replies), rows));
  return {
    test: await summariseScores(scorer, own, groupsOf(rows)),
    eval: winner.eval,
    baseline: {
      name: baseline.trial.candidate,
      model: baseline.trial.name,
      eval: baseline.eval,
      ...(await beside(scoresOf(baseline, shared), shared)),
    },
    chance: chances.reduce((a, b) => ((b.test.mean ?? 0) > (a.test.mean ?? 0) ? b : a)),
    learned: chances.every((chance) => conclusionOf(chance) === "better"),
  };
}

/** The key of the child run that tests a trial's model. */
export function testKey({ name }: ScoredTrial): string {
  return `test-${name}`;
}

function isRival({ spec }: Race, { candidate }: Trial): boolean {
  return spec.rivals.includes(candidate);
}

/** Runs one eval, on as many test rows as there is time and money for. */
async function test(
  race: Race,
  trial: ScoredTrial,
  model: string,
  seconds: number,
  dollars: number | undefined,
): Promise<TestedModel> {
  const { run, spec, data, budget } = race;
  const max_cost = isRival(race, trial) ? dollars : undefined;
  const rowsIn = (time: number): number => (time - CHILD_START_SECONDS) * trial.speed.rows_per_second;
  const inTime = rowsIn(seconds + STRETCH * budget.total) >= data.testRows ? data.testRows : rowsIn(seconds);
  const inBudget =
    max_cost !== undefined && trial.cost_per_1000 ? (800 * max_cost) / trial.cost_per_1000 : Number.POSITIVE_INFINITY;
  const affordable = Math.floor(Math.max(1, Math.min(Math.max(MIN_TEST_ROWS, inTime), inBudget)));
  const request = {
    kind: "eval",
    model,
    dataset: data.datasets.test,
    columns: spec.columns,
    scorers: [scorerOf(spec)],
    limit: affordable < data.testRows ? affordable : undefined,
    seed: spec.seed,
    concurrency: concurrencyFor(trial.model),
    cache: false,
    max_cost,
  };

  const stop = new AbortController();
  const timeIsUp = budget.alarm(seconds + OVERRUN * budget.total);
  const child = await run.runChild(request, testKey(trial), {
    stop: stop.signal,
    onProgress({ stage, done, total }) {
      budget.show(
        `${trial.candidate}: answering the test rows${stage === "evaluating" ? `, ${done} of ${total}` : ""}`,
      );
      if (stage === "evaluating" && timeIsUp.aborted && done >= MIN_TEST_ROWS && done < total) stop.abort();
    },
  });

  const samples = new Map<number, EvalSample>();
  for await (const stored of run.samples(child.id)) {
    const sample = evalSampleSchema.parse(stored);
    if (sample.status === "scored") samples.set(sample.row_id, { ...sample, input: [] });
  }
  if (child.error && !(child.error.code === "budget_exceeded" && samples.size > 0)) {
    throw new TunesmithError(
      child.error.code as ErrorCode,
      `The test of ${model}, run ${child.id}, failed. ${child.error.message}`,
    );
  }
  if (samples.size < data.testRows) {
    const some = `${formatCount(samples.size)} of the ${formatCount(data.testRows)} test rows`;
    const failed = child.kind === "eval" && child.result?.counts.failed;
    await run.warn(
      failed
        ? `${model} was scored on ${some}. Run ${child.id} says why the others failed.`
        : `${model} was scored on a random ${some}, as there was no time or money for more.`,
    );
  }
  return { trial, eval: child.id, samples };
}
