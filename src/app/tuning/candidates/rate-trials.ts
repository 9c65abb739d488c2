import { range } from "../../../domain/collections.ts";
import { exampleSettingsSchema, trainingData } from "../../../domain/data/datasets/examples.ts";
import type { Datum } from "../../../domain/training/datum.ts";
import { supervisedDefaults } from "../../../domain/training/default-hyperparameters.ts";
import { meanNll } from "../../../domain/training/metrics.ts";
import type { Example } from "../../../domain/tuning/example.ts";
import type { Trainer } from "../../../ports/trainer.ts";
import type { LoadedModel } from "../../models/models.ts";
import { ADAM_CONSTANTS, loraOf } from "../../training/training-loop.ts";
import type { Race } from "../race/race.ts";

/** Multiples of the model's default learning rate. The first is used if there is no time to try them. */
const RATE_FACTORS = [1.5, 0.75, 3];
/** The share of the time that all the trials together may take. */
const TRIALS_SHARE = 0.1;
const BATCH_ROWS = 4;
/** Over fewer steps than the first, the loss says nothing about the rate. */
const [MIN_STEPS, MAX_STEPS] = [10, 60];
const HELD_OUT_ROWS = 32;

export interface RateTrialResult {
  readonly learning_rate: number;
  readonly rowsPerSecond: number;
}

/**
 * Measures how fast a model trains and, if there is time, which learning rate gives the lowest validation loss after a
 * short fine-tune. Returns undefined if even a few steps take too long.
 */
export async function runRateTrials(
  race: Race,
  model: LoadedModel,
  seconds: number,
): Promise<RateTrialResult | undefined> {
  const { run, budget, data, spec } = race;
  const timeIsUp = budget.alarm(2 * TRIALS_SHARE * seconds);
  const signal = AbortSignal.any([run.signal, timeIsUp]);
  const usual = supervisedDefaults(data.train.length, model.pinned.base.source, model.profile).learning_rate;
  const rates = RATE_FACTORS.map((factor) => Number((factor * usual).toPrecision(2)));
  const settings = exampleSettingsSchema.parse({
    system_prompt: spec.system_prompt,
    train_on: "last_assistant_message",
  });

  async function dataOf(examples: readonly Example[]): Promise<Datum[]> {
    const rows = examples.map(({ line, prompt, target }) => ({
      line,
      values: { messages: [...prompt, { role: "assistant", content: target }] },
    }));
    return (await Promise.all(rows.map((row) => model.run(trainingData, row, settings, model.contextLength)))).flat();
  }

  /** Trains a new adapter, and calls `measure` with it and with the seconds that its steps after the first took. */
  async function trial<T>(
    rate: number,
    steps: number,
    measure: (trainer: Trainer, seconds: number) => T,
  ): Promise<Awaited<T>> {
    const start = { lora: loraOf({ base_model: model.source, seed: spec.seed }) };
    const trainer = await model.backend.openTrainer(
      { owner: run.id, model: model.pinned.base, start },
      budget.fetching,
    );
    try {
      let began = budget.elapsed;
      for (let step = 0; step < steps; step++) {
        const rows = range(BATCH_ROWS).map((at) => data.train[(step * BATCH_ROWS + at) % data.train.length] as Example);
        const batch = await dataOf(rows);
        if (batch.length > 0) await trainer.forwardBackward(batch, { roughLogprobs: true, signal });
        await trainer.optimStep({
          ...ADAM_CONSTANTS,
          learningRate: rate * (1 - step / steps),
          weightDecay: 0,
          gradClipNorm: 0,
        });
        if (step === 0) began = budget.elapsed;
      }
      return await measure(trainer, budget.elapsed - began);
    } finally {
      await trainer.close();
    }
  }

  let best: (RateTrialResult & { loss: number }) | undefined;
  try {
    const [first] = rates as [number];
    const rowsPerSecond = await trial(first, 4, (_, taken) => (3 * BATCH_ROWS) / Math.max(0.001, taken));
    best = { learning_rate: first, rowsPerSecond, loss: Number.POSITIVE_INFINITY };
    // A trial should also cost little beside the fine-tune itself, which is short on a small dataset.
    const rows = Math.min(
      (TRIALS_SHARE * seconds * rowsPerSecond) / rates.length - HELD_OUT_ROWS / 2,
      data.train.length / 4,
    );
    const steps = Math.min(MAX_STEPS, Math.floor(rows / BATCH_ROWS));
    const heldOut = await dataOf(data.validation.slice(0, HELD_OUT_ROWS));
    for (const rate of steps < MIN_STEPS ? [] : rates) {
      budget.show(`lora: trying a learning rate of ${rate}`);
      const tried = await trial(rate, steps, async (trainer, taken) => ({
        learning_rate: rate,
        rowsPerSecond: ((steps - 1) * BATCH_ROWS) / Math.max(0.001, taken),
        loss: meanNll(heldOut, (await trainer.forward(heldOut, { signal })).logprobs) ?? Number.POSITIVE_INFINITY,
      }));
      if (tried.loss < best.loss) best = tried;
    }
  } catch (error) {
    if (run.signal.aborted || !timeIsUp.aborted) throw error;
  }
  return best;
}
