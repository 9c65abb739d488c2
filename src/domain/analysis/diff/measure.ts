import type { Tokens } from "../../chat/tokens.ts";
import type { InspectedModel } from "../inspected-model.ts";
import { indexOfLargest } from "../logits.ts";
import { layerOutputs } from "../model-structure.ts";
import { dot, type Matrix, rowsFrom, sliceOf, zeros } from "../nd-array.ts";

/** The positions unembedded at once, which bounds the memory for logits whatever the text's length. */
const POSITIONS_AT_ONCE = 64;

export interface DiffModels {
  readonly before: InspectedModel;
  readonly after: InspectedModel;
  readonly signal: AbortSignal;
}

export interface ModelDiffText {
  /** The text's origin, such as `row 12`. */
  readonly label: string;
  readonly tokens: Tokens;
  /** The indices of the tokens that count towards averages: a chat's replies, or all of a plain text. */
  readonly counted: readonly number[];
}

export interface TextWithPredictionShifts extends ModelDiffText {
  /** `shifts[i]` compares the two models' predictions of `tokens[i + 1]`. */
  readonly shifts: readonly PredictionShift[];
}

export interface DiffGroupMeasurements {
  readonly texts: readonly TextWithPredictionShifts[];
  /** For each layer, the mean of ‖after - before‖ / ‖before‖ over the residual stream. */
  readonly relative: readonly number[];
  /** The mean difference between the two residual streams, as [layers, width]. */
  readonly difference: Matrix;
}

/** Runs both models on the same tokens, and compares their activations and predictions at every position. */
export async function measure(
  sides: DiffModels,
  texts: readonly ModelDiffText[],
  onText: () => Promise<void>,
): Promise<DiffGroupMeasurements> {
  const { layers, width } = sides.before.structure;
  const read = layerOutputs({ layers });
  const streams = async (model: InspectedModel, tokens: Tokens): Promise<Matrix[]> => {
    const [trace] = await model.run([{ tokens, read }], sides.signal);
    return read.map((hook) => trace?.activations[hook] as Matrix);
  };

  const total = texts.reduce((sum, { counted }) => sum + counted.length, 0);
  const relative = read.map(() => 0);
  const difference = zeros(layers, width);
  const measured: TextWithPredictionShifts[] = [];
  for (const text of texts) {
    const input = text.tokens.slice(0, -1);
    const [before, after] = [await streams(sides.before, input), await streams(sides.after, input)];
    for (let layer = 0; layer < layers; layer++) {
      const mean = sliceOf(difference, layer).data;
      for (const index of text.counted) {
        const was = sliceOf(before[layer] as Matrix, index - 1).data;
        const gap = sliceOf(after[layer] as Matrix, index - 1).data.map((is, i) => is - (was[i] as number));
        relative[layer] = (relative[layer] as number) + Math.sqrt(dot(gap, gap) / dot(was, was)) / total;
        for (let i = 0; i < width; i++) mean[i] = (mean[i] as number) + (gap[i] as number) / total;
      }
    }
    const shifts = await shiftsOf(sides, before.at(-1) as Matrix, after.at(-1) as Matrix, text.tokens.slice(1));
    measured.push({ ...text, shifts });
    await onText();
  }
  return { texts: measured, relative, difference };
}

export function countedShifts({ counted, shifts }: TextWithPredictionShifts): PredictionShift[] {
  return counted.map((index) => shifts[index - 1] as PredictionShift);
}

async function shiftsOf(sides: DiffModels, before: Matrix, after: Matrix, targets: Tokens): Promise<PredictionShift[]> {
  const shifts: PredictionShift[] = [];
  for (let start = 0; start < targets.length; start += POSITIONS_AT_ONCE) {
    const some = targets.slice(start, start + POSITIONS_AT_ONCE);
    const was = await sides.before.unembed(rowsFrom(before, start, some.length), {}, sides.signal);
    const is = await sides.after.unembed(rowsFrom(after, start, some.length), {}, sides.signal);
    shifts.push(...some.map((next, row) => shiftOf(sliceOf(was, row).data, sliceOf(is, row).data, next)));
  }
  return shifts;
}

export interface NextTokenPrediction {
  /** The likeliest next token. `probability` is its probability. */
  readonly token: number;
  readonly probability: number;
  /** The probability of the token that actually comes next in the text. */
  readonly actual: number;
}

export interface PredictionShift {
  /** KL(after ‖ before), in nats. */
  readonly kl: number;
  readonly before: NextTokenPrediction;
  readonly after: NextTokenPrediction;
}

/** Compares two models' logits at one position. Equal logits give a KL divergence of exactly 0. */
export function shiftOf(before: Float32Array, after: Float32Array, next: number): PredictionShift {
  const [likeliestBefore, likeliestAfter] = [indexOfLargest(before), indexOfLargest(after)];
  const [topBefore, topAfter] = [before[likeliestBefore] as number, after[likeliestAfter] as number];
  let [massBefore, massAfter, gap] = [0, 0, 0];
  for (let token = 0; token < before.length; token++) {
    const was = (before[token] as number) - topBefore;
    const is = (after[token] as number) - topAfter;
    const weight = Math.exp(is);
    massBefore += Math.exp(was);
    massAfter += weight;
    gap += weight * (is - was);
  }
  const prediction = (logits: Float32Array, token: number, mass: number): NextTokenPrediction => ({
    token,
    probability: 1 / mass,
    actual: Math.exp((logits[next] as number) - (logits[token] as number)) / mass,
  });
  return {
    kl: Math.max(0, gap / massAfter + Math.log(massBefore / massAfter)),
    before: prediction(before, likeliestBefore, massBefore),
    after: prediction(after, likeliestAfter, massAfter),
  };
}
