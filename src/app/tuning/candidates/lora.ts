import { collect } from "../../../domain/page.ts";
import { sum } from "../../../domain/statistics/moments.ts";
import { hopefulScore, planLora, rowsSeen } from "../../../domain/tuning/lora-plan.ts";
import { holderOf } from "../../../domain/tuning/trial.ts";
import type { Race } from "../race/race.ts";
import { CHILD_START_SECONDS, testSeconds, validationSeconds } from "../race/time-plan.ts";
import type { BuiltModel, Candidate, Skipped } from "./candidate.ts";
import { replySettings } from "./prompted.ts";
import { runRateTrials } from "./rate-trials.ts";

/** The first round's share of the spare time. It shows whether the rest is worth spending. */
const FIRST_SHARE = 0.2;
/** A fine-tune is planned to take this share of its time, as its speed varies. */
const SAFETY = 0.92;
const NO_TIME: Skipped = { skipped: "too little time to fine-tune" };

/** Fine-tunes the base model on up to half of the rows and then, if it can still win, on all that time allows. */
export const lora: Candidate = {
  name: "lora",
  trained: true,
  usesBaseModel: true,
  rounds: ({ base_model }) =>
    base_model
      ? [
          { method: "a short fine-tune", order: 20, build: (race) => firstRound(race, base_model) },
          { method: "the full fine-tune", order: 21, build: secondRound },
        ]
      : [],
};

async function firstRound(race: Race, base: string): Promise<BuiltModel | Skipped> {
  const { run, data, budget } = race;
  const started = await run.child("lora-1");
  if (started) return fineTune(race, "lora-1", {}, race.spareSeconds() / 2);

  const model = await race.models.load(await run.model(base), budget.fetching);
  const trials = await runRateTrials(race, model, race.spareSeconds());
  if (!trials) return NO_TIME;
  const { learning_rate, rowsPerSecond } = trials;
  const half = Math.ceil(data.train.length / 2);
  const seconds = race.spareSeconds();
  // With too little time for two rounds, the first one takes most of it.
  const plan = planLora(half, FIRST_SHARE * seconds * rowsPerSecond) ?? planLora(half, 0.5 * seconds * rowsPerSecond);
  if (!plan) return NO_TIME;
  return fineTune(
    race,
    "lora-1",
    { base_model: base, backend: race.spec.backend, learning_rate, ...plan },
    0.7 * seconds,
  );
}

async function secondRound(race: Race): Promise<BuiltModel | Skipped> {
  const { run, data, standings } = race;
  const first = holderOf(standings.trials, "candidate", lora.name);
  const child = await run.child("lora-1");
  if (!first || child?.kind !== "sft") return { skipped: "the short fine-tune gave no model" };

  const winner = holderOf(standings.trials, "winner");
  const ownTest = winner === first ? 0 : testSeconds(race, first, "winner");
  const validation = Math.min(data.validation.length / first.speed.rows_per_second, validationSeconds(race));
  const seconds = race.spareSeconds() - ownTest - validation;
  if (await run.child("lora-2")) return fineTune(race, "lora-2", {}, seconds);

  const steps = await collect(run.metrics(child.id));
  const seen = sum(steps.map((step) => step.num_sequences ?? 0));
  const rowsPerSecond = seen / Math.max(0.001, sum(steps.map((step) => step["time/total"] ?? 0)));
  const plan = planLora(data.train.length, SAFETY * (seconds - CHILD_START_SECONDS) * rowsPerSecond);
  if (!plan || rowsSeen(plan) < seen / 2) return NO_TIME;
  if (hopefulScore(first.validation, 1 + rowsSeen(plan) / seen) < (winner?.validation.mean ?? 0)) {
    return { skipped: `too far behind ${winner?.candidate} to catch up in time` };
  }
  const start = { base_model: first.model.tuned?.checkpoint, learning_rate: child.spec.learning_rate };
  // Another seed picks other rows, and another order, than the first round had.
  return fineTune(race, "lora-2", { ...start, ...plan, seed: race.spec.seed + 1 }, seconds);
}

/** Runs an SFT run, or carries on with it. If its time runs out, the weights that it has by then are the model. */
async function fineTune(race: Race, key: string, settings: object, seconds: number): Promise<BuiltModel | Skipped> {
  const { run, spec, data, budget, models } = race;
  const { columns, system_prompt, seed } = spec;
  const request = {
    kind: "sft",
    dataset: data.datasets.train,
    columns,
    system_prompt,
    seed,
    train_on: "last_assistant_message",
    ...settings,
  };
  const child = await run.runChild(request, key, {
    stop: budget.alarm(seconds),
    onProgress: ({ stage, done, total }) =>
      budget.show(stage === "training" ? `lora: step ${done} of ${total}` : `lora: ${stage}`),
  });
  if (child.error) return { skipped: `${child.id} failed: ${child.error.message}` };
  const checkpoint = (await collect(run.checkpoints(child.id))).at(-1);
  if (!checkpoint || child.kind !== "sft") return NO_TIME;

  const pinned = await models.pin(checkpoint.model);
  const defaults = { ...pinned.defaults, ...replySettings(data, await models.load(pinned, budget.fetching)) };
  const tuned = {
    run: run.id,
    datasets: [data.datasets.train],
    singleTurn: data.singleTurn,
    constraint: data.constraint,
    checkpoint: checkpoint.model,
  };
  const rows = Math.min(child.spec.limit ?? data.train.length, checkpoint.step * child.spec.batch_size);
  return { model: { ...pinned, defaults, tuned }, rows };
}
