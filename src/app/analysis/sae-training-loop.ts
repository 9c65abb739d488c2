import { type MatrixMultiply, pickRows, zeros } from "../../domain/analysis/nd-array.ts";
import type { NamedTensors, WritableFolder } from "../../domain/analysis/ops/operation.ts";
import type { ActivationRows, DictionaryHooks } from "../../domain/analysis/sae/activations.ts";
import type { SparseDictionary } from "../../domain/analysis/sae/dictionary.ts";
import { SaeTrainer, standardize, unstandardized } from "../../domain/analysis/sae/trainer.ts";
import { orUndefined, TunesmithError } from "../../domain/errors.ts";
import { Pcg64 } from "../../domain/random.ts";

export interface SaeHyperparameters {
  readonly latents: number;
  readonly k: number;
  readonly steps: number;
  readonly batchSize: number;
  readonly learningRate: number;
  readonly seed: readonly number[];
}

export interface SaeTrainingContext {
  readonly multiply: MatrixMultiply;
  readonly signal: AbortSignal;
  /** The folder for `stateFile`. Training resumes from that file if it exists. */
  readonly folder: WritableFolder;
  readonly stateFile: string;
  onStep(done: number): Promise<void>;
}

export interface TrainedDictionary {
  readonly dictionary: SparseDictionary;
  /** For each step, the share of the targets' variance that its batch left unexplained. */
  readonly losses: readonly number[];
  /** The number of times that a dead latent was revived. */
  readonly revived: number;
}

const STEPS_BETWEEN_SAVES = 100;
/** The shares of steps for warm-up and final decay. No latent is revived in the decay, as it could not catch up. */
const [WARM_UP, SETTLING] = [0.05, 0.3];

/** Trains one dictionary, saving its state periodically. It standardizes `rows` in place. */
export async function trainDictionary(
  site: DictionaryHooks,
  rows: ActivationRows,
  hyperparameters: SaeHyperparameters,
  context: SaeTrainingContext,
): Promise<TrainedDictionary> {
  const { latents, k, steps, batchSize, learningRate, seed } = hyperparameters;
  const [[count = 0, inputs = 0], [, outputs = 0]] = [rows.inputs.dims, rows.targets.dims];
  const input = standardize(rows.inputs);
  const output = rows.targets === rows.inputs ? input : standardize(rows.targets);

  const trainer = new SaeTrainer(site, { inputs, outputs, latents, k }, seed);
  const [losses, counts] = [zeros(steps), zeros(2)];
  const state: NamedTensors = { ...trainer.state, losses, counts };
  const saved = (await orUndefined(context.folder.readTensors(context.stateFile), "not_found")) ?? {};
  for (const [name, { data }] of Object.entries(saved)) state[name]?.data.set(data);

  let [step = 0, revived = 0] = counts.data;
  const draw = shuffledRows(count, seed);
  while (step < steps) {
    context.signal.throwIfAborted();
    const chosen = Array.from({ length: batchSize }, (_, i) => draw(step * batchSize + i));
    const batch = { inputs: pickRows(rows.inputs, chosen), targets: pickRows(rows.targets, chosen) };
    const left = (steps - step) / steps;
    const rate = learningRate * Math.min(1, (step + 1) / (WARM_UP * steps), left / SETTLING);
    const outcome = await trainer.learn(batch, { step, rate, revives: left > SETTLING }, context.multiply);
    if (!Number.isFinite(outcome.loss)) {
      throw new TunesmithError(
        "diverged",
        `The loss on ${site.hook} is not a number at step ${step}. Lower learning_rate.`,
      );
    }
    losses.data[step++] = outcome.loss;
    revived += outcome.revived;
    counts.data.set([step, revived]);
    if (step % STEPS_BETWEEN_SAVES === 0 && step < steps) await context.folder.writeTensors(context.stateFile, state);
    await context.onStep(step);
  }
  return { dictionary: unstandardized(trainer.dictionary, input, output), losses: [...losses.data], revived };
}

/** Maps a position in the training stream to a row, reshuffling each epoch. Resuming needs no saved state. */
function shuffledRows(count: number, seed: readonly number[]): (place: number) => number {
  let [epoch, order]: [number, number[]] = [-1, []];
  return (place) => {
    if (Math.floor(place / count) !== epoch) {
      epoch = Math.floor(place / count);
      order = new Pcg64([...seed, 2, epoch]).permutation(count);
    }
    return order[place % count] as number;
  };
}
