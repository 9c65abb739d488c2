import type { ErrorCode } from "../../domain/errors.ts";
import { hasCode } from "../../domain/errors.ts";
import { summariseScores } from "../../domain/evaluation/score-summaries.ts";
import { checkpointModel } from "../../domain/runs/checkpoint.ts";
import type { Trial, TrialOutcome } from "../../domain/tuning/trial.ts";
import { holderOf, winnerOf } from "../../domain/tuning/trial.ts";
import type { TuneSpec } from "../../domain/tuning/tune-spec.ts";
import { scorerOf } from "../../domain/tuning/tune-spec.ts";
import type { ChatModels } from "../models/chat-models.ts";
import type { Round, Skipped } from "./candidates/candidate.ts";
import type { Entrant } from "./candidates/candidates.ts";
import { entrantsOf } from "./candidates/candidates.ts";
import { testKey } from "./final-test.ts";
import type { Race } from "./race/race.ts";
import { finalists, refitSeconds, secondsBeforeTests, validationSeconds } from "./race/time-plan.ts";
import { askValidationRows, concurrencyFor } from "./validation.ts";

/** Runs the rounds that have no trial yet, cheapest first, and scores each model on the validation rows. */
export async function runRounds(race: Race, chats: ChatModels): Promise<void> {
  const { run, budget, standings } = race;
  for (const { entrant, round } of roundsOf(race.spec)) {
    const { name: candidate, trained } = entrant;
    if (standings.trials.some((trial) => trial.candidate === candidate && trial.method === round.method)) continue;
    budget.show(`${candidate}: ${round.method}`);
    const began = budget.elapsed;
    const hasModel = winnerOf(standings.trials) !== undefined;
    const tried = await tryRound(race, chats, entrant, round, hasModel).catch(async (error: unknown) => {
      // One candidate's failure, such as a rival's provider being down, should not cost the user the other models.
      if (!hasModel || run.signal.aborted || !hasCode(error, ...CANDIDATE_FAILURES)) throw error;
      await run.warn(`${candidate} failed (${round.method}): ${error.message}`);
      return { skipped: "it failed" };
    });
    const { elapsed } = budget;
    const entry = {
      index: standings.trials.length,
      candidate,
      method: round.method,
      trained,
      seconds: elapsed - began,
      elapsed,
    };
    if ("skipped" in tried) await standings.add({ ...entry, skipped: tried.skipped });
    else await standings.add({ ...entry, ...tried.outcome }, tried.replies);
  }
}

const CANDIDATE_FAILURES: ErrorCode[] = [
  ...([
    "invalid_config",
    "invalid_spec",
    "invalid_data",
    "unknown_model",
    "unsupported_model",
    "model_too_large",
  ] as const),
  ...(["too_large", "hub_unreachable", "diverged", "provider_failed", "budget_exceeded", "backend_crashed"] as const),
];

export function roundsOf(spec: TuneSpec): { entrant: Entrant; round: Round }[] {
  const rounds = entrantsOf(spec).flatMap((entrant) => entrant.rounds(spec).map((round) => ({ entrant, round })));
  return rounds.sort((a, b) => a.round.order - b.round.order);
}

/** A round is not begun with less of the budget to spare than this. */
const MIN_SPARE_SHARE = 0.03;

async function tryRound(
  race: Race,
  chats: ChatModels,
  entrant: Entrant,
  round: Round,
  hasModel: boolean,
): Promise<Skipped | { outcome: TrialOutcome; replies: readonly string[] }> {
  const { run, spec, data, budget, standings } = race;
  if (hasModel && race.spareSeconds() < MIN_SPARE_SHARE * budget.total) return { skipped: "too little time" };
  if (entrant.trained && standings.isUnbeatable && holderOf(standings.trials, "candidate", entrant.name))
    return { skipped: "an earlier model made no mistake on the validation rows" };
  const built = await round.build(race);
  if ("skipped" in built) return built;

  const name = checkpointModel(run.id, entrant.suffix ?? entrant.name);
  const maxCost = entrant.isRival ? spec.max_cost : undefined;
  budget.show(`${entrant.name}: answering the validation rows`);
  const chat = await chats.open(name, built.model, { runId: run.id, maxCost, cache: false }, budget.fetching);
  // Another model may still need time, so a model that took none to make gets a third of what is spare at most.
  const available = entrant.trained ? secondsBeforeTests(race) : race.spareSeconds() / 3;
  const answered = await askValidationRows(chat, concurrencyFor(built.model), data.validation, budget, {
    signal: run.signal,
    seconds: hasModel ? Math.min(validationSeconds(race), available) : Math.max(5, validationSeconds(race)),
    // Half of the money is kept for testing a rival that wins.
    maxCost: maxCost === undefined ? undefined : maxCost / 2 / spec.rivals.length,
    isHopeless: async (replies) => !round.fitOn && standings.isHopeless(entrant, replies),
  }).finally(() => chat.close());
  const { replies, ...measured } = answered;
  if (replies.length === 0 && hasModel) return { skipped: "too slow to answer a validation row in time" };

  const scores = await standings.score(replies);
  const validation = await summariseScores(scorerOf(spec), scores);
  return {
    outcome: { name, ...built, validation, ...measured, titles: await standings.titlesFor(entrant, scores) },
    replies,
  };
}

/** The round that made a trial. */
export function roundOf(spec: TuneSpec, { candidate, method }: Trial): Round | undefined {
  return roundsOf(spec).find(({ entrant, round }) => entrant.name === candidate && round.method === method)?.round;
}

/** Fits the winner and the baseline again with the validation rows too, where that is cheap and there is time. */
export async function refitFinalists(race: Race): Promise<void> {
  const { data, budget, standings } = race;
  for (const { trial } of finalists(standings)) {
    // Once an earlier attempt has begun the tests, the models must stay as they are.
    if (await race.run.child(testKey(trial))) return;
    const fitOn = roundOf(race.spec, trial)?.fitOn;
    const needed = refitSeconds(race, trial);
    if (!fitOn || needed === undefined || needed > secondsBeforeTests(race) + 0.05 * budget.total) continue;
    budget.show(`${trial.candidate}: fitting again with the validation rows`);
    const began = budget.elapsed;
    const examples = [...data.train, ...data.validation];
    const model = await (await fitOn(race, examples, Math.max(needed, secondsBeforeTests(race)))).save();
    const { elapsed } = budget;
    const titles = trial.titles.filter((title) => holderOf(standings.trials, title, trial.candidate) === trial);
    const changes = {
      index: standings.trials.length,
      model,
      rows: examples.length,
      seconds: elapsed - began,
      elapsed,
      titles,
    };
    await standings.add({ ...trial, ...changes, refitted: true });
  }
}
