import { TunesmithError } from "../../errors.ts";
import { Pcg64 } from "../../random.ts";
import { type Matrix, type Multiply, sliceOf, zeros } from "../nd-array.ts";
import { type Tensors, unlessMissing, type WritableFolder } from "../ops/operation.ts";
import type { Dictionary } from "./dictionary.ts";
import { Learner } from "./learner.ts";
import type { Rows, Site } from "./rows.ts";
import { standardize, unstandardized } from "./standardize.ts";

export interface Course {
  readonly latents: number;
  readonly k: number;
  readonly steps: number;
  readonly batchSize: number;
  readonly learningRate: number;
  readonly seed: readonly number[];
}

export interface Surroundings {
  readonly multiply: Multiply;
  readonly signal: AbortSignal;
  /** Training carries on from what it finds in `stateFile`. */
  readonly folder: WritableFolder;
  readonly stateFile: string;
  onStep(done: number): Promise<void>;
}

export interface Trained {
  readonly dictionary: Dictionary;
  /** For each step, the share of the targets' variance that its batch left unexplained. */
  readonly losses: readonly number[];
  /** How often a dead latent was restarted. */
  readonly revived: number;
}

const STEPS_BETWEEN_SAVES = 100;
/** Shares of the steps. In the last the rate falls to zero, and no latent is restarted, as it could not catch up. */
const [WARM_UP, SETTLING] = [0.05, 0.3];

/** Standardizes `rows` in place. */
export async function trainDictionary(site: Site, rows: Rows, course: Course, around: Surroundings): Promise<Trained> {
  const { latents, k, steps, batchSize, learningRate, seed } = course;
  const [[count = 0, inputs = 0], [, outputs = 0]] = [rows.inputs.dims, rows.targets.dims];
  const input = standardize(rows.inputs);
  const output = rows.targets === rows.inputs ? input : standardize(rows.targets);

  const learner = new Learner(site, { inputs, outputs, latents, k }, seed);
  const [losses, counts] = [zeros(steps), zeros(2)];
  const state: Tensors = { ...learner.state, losses, counts };
  const saved = (await unlessMissing(around.folder.readTensors(around.stateFile))) ?? {};
  for (const [name, { data }] of Object.entries(saved)) state[name]?.data.set(data);

  let [step = 0, revived = 0] = counts.data;
  const draw = shuffledRows(count, seed);
  while (step < steps) {
    around.signal.throwIfAborted();
    const chosen = Array.from({ length: batchSize }, (_, i) => draw(step * batchSize + i));
    const batch = { inputs: picked(rows.inputs, chosen), targets: picked(rows.targets, chosen) };
    const left = (steps - step) / steps;
    const rate = learningRate * Math.min(1, (step + 1) / (WARM_UP * steps), left / SETTLING);
    const outcome = await learner.learn(batch, { step, rate, revives: left > SETTLING }, around.multiply);
    if (!Number.isFinite(outcome.loss)) {
      throw new TunesmithError(
        "diverged",
        `The loss on ${site.hook} is not a number at step ${step}. Lower learning_rate.`,
      );
    }
    losses.data[step++] = outcome.loss;
    revived += outcome.revived;
    counts.data.set([step, revived]);
    if (step % STEPS_BETWEEN_SAVES === 0 && step < steps) await around.folder.writeTensors(around.stateFile, state);
    await around.onStep(step);
  }
  return { dictionary: unstandardized(learner.dictionary, input, output), losses: [...losses.data], revived };
}

/** The row at each place in a stream that holds every row once an epoch. It needs no state to resume. */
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

function picked(matrix: Matrix, rows: readonly number[]): Matrix {
  const some = zeros(rows.length, matrix.dims[1] ?? 0);
  for (const [to, from] of rows.entries()) sliceOf(some, to).data.set(sliceOf(matrix, from).data);
  return some;
}
