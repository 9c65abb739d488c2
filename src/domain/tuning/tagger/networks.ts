import { type NdArray, zeros } from "../../analysis/nd-array.ts";
import { fillUniform } from "../../random.ts";
import { SCORES_PER_FIELD } from "./crf.ts";
import { FEATURES, OWN_FEATURES } from "./features.ts";
import { addDense, addInputGradient, addRows, type Dropout, masked, updateDense, updateRows } from "./layers.ts";
import { LstmPass } from "./lstm.ts";
import type { LearningRates, Optimizer } from "./optimizer.ts";

/** Texts whose words follow one another. */
export interface WordBatch {
  readonly lengths: readonly number[];
  /** [words, FEATURES], as indices into the vocabulary. */
  readonly features: Int32Array;
  /** [words, vector width], standardized. The width is 0 without an encoder. */
  readonly vectors: Float32Array;
}

export interface NetworkSizes {
  readonly features: number;
  readonly ownFeatures: number;
  readonly vectorWidth: number;
  readonly scores: number;
}

export interface NetworkPass {
  /** [words, scores] */
  readonly scores: Float32Array;
  learn(gradient: Float32Array, optimizer: Optimizer): void;
}

/** Looks up one of a network's tensors by its name. */
export type Weights = (name: string) => NdArray;

/** A way to compute the CRF's scores for each word. */
export interface Architecture {
  readonly rates: LearningRates;
  /** The passes over a thousand short texts. More words get fewer. */
  readonly epochs: number;
  shapes(sizes: NetworkSizes): Record<string, number[]>;
  /** A tensor's weights start at random from minus this to this. */
  initialBound(name: string, dims: readonly number[]): number;
  run(weights: Weights, batch: WordBatch, dropout?: Dropout): NetworkPass;
}

/** The scores that a network adds to. Most words are in no span, and an untrained network should say so. */
const PRIOR_SCORES = [-3, -1.5, 0];

function priorScores(length: number): Float32Array {
  const scores = new Float32Array(length);
  for (let at = 0; at < length; at++) scores[at] = PRIOR_SCORES[at % SCORES_PER_FIELD] as number;
  return scores;
}

/** A weight for each feature. It ignores word vectors, so that its errors differ from the LSTM's. */
const linear: Architecture = {
  rates: { adam: 0, adagrad: 0.2 },
  epochs: 20,
  shapes: ({ features, scores }) => ({ features: [features, scores] }),
  initialBound: () => 0,
  run(weights, { features }, dropout) {
    const table = weights("features");
    const lookup = { features, count: FEATURES, mask: dropout?.mask(features.length, 0.4) };
    const scores = priorScores((features.length / FEATURES) * (table.dims[1] ?? 0));
    addRows(scores, lookup, table);
    return { scores, learn: (gradient, optimizer) => updateRows(table, lookup, gradient, optimizer) };
  },
};

const DROPOUT = { features: 0.2, vectors: 0.3, hidden: 0.15 };
const DIRECTIONS = [
  ["forward", 1],
  ["backward", -1],
] as const;

/** A bidirectional LSTM. It reads the sum of a word's own features' embeddings and a projection of its vector. */
const recurrent: Architecture = {
  rates: { adam: 0.005, adagrad: 0.2 },
  epochs: 22,
  shapes({ ownFeatures, vectorWidth, scores }) {
    // More fields need a larger state. With a few, a larger one is slower and no better.
    const size = scores <= 8 * SCORES_PER_FIELD ? 32 : 64;
    const width = size + 16;
    const shapes: Record<string, number[]> = {
      embeddings: [ownFeatures, width],
      vectors: [width, vectorWidth],
    };
    for (const [name] of DIRECTIONS) {
      shapes[`${name}.input`] = [4 * size, width];
      shapes[`${name}.recurrent`] = [4 * size, size];
      shapes[`${name}.bias`] = [4 * size];
      shapes[`${name}.output`] = [scores, size];
    }
    return shapes;
  },
  initialBound: (name, [, inputs]) => (name === "embeddings" ? 0.1 : inputs ? inputs ** -0.5 : 0),
  run(weights, { lengths, features, vectors }, dropout) {
    const words = features.length / FEATURES;
    const lookup = { features, count: OWN_FEATURES, mask: dropout?.mask(words * OWN_FEATURES, DROPOUT.features) };
    const input = masked(vectors, dropout?.mask(vectors.length, DROPOUT.vectors));
    const embedded = new Float32Array(words * (weights("embeddings").dims[1] ?? 0));
    addRows(embedded, lookup, weights("embeddings"));
    addDense(embedded, input, weights("vectors"));
    const embeddedMask = dropout?.mask(embedded.length, DROPOUT.hidden);
    const lstmInput = masked(embedded, embeddedMask);
    const scores = priorScores(words * (weights("forward.output").dims[0] ?? 0));
    const passes = DIRECTIONS.map(([name, direction]) => {
      const lstm = new LstmPass(
        { input: weights(`${name}.input`), recurrent: weights(`${name}.recurrent`), bias: weights(`${name}.bias`) },
        lstmInput,
        lengths,
        direction,
      );
      const mask = dropout?.mask(lstm.output.length, DROPOUT.hidden);
      const states = masked(lstm.output, mask);
      const output = weights(`${name}.output`);
      addDense(scores, states, output);
      return { lstm, mask, states, output };
    });
    return {
      scores,
      learn(gradient, optimizer) {
        const inputGradient = new Float32Array(embedded.length);
        for (const { lstm, mask, states, output } of passes) {
          const stateGradient = new Float32Array(states.length);
          addInputGradient(stateGradient, gradient, output);
          updateDense(output, states, gradient, optimizer);
          lstm.backward(masked(stateGradient, mask), inputGradient, optimizer);
        }
        const embeddedGradient = masked(inputGradient, embeddedMask);
        updateRows(weights("embeddings"), lookup, embeddedGradient, optimizer);
        updateDense(weights("vectors"), input, embeddedGradient, optimizer);
      },
    };
  },
};

export const ARCHITECTURES = { linear, lstm: recurrent } as const;

export interface Network {
  readonly architecture: keyof typeof ARCHITECTURES;
  readonly tensors: Readonly<Record<string, NdArray>>;
}

export function runNetwork({ architecture, tensors }: Network, batch: WordBatch, dropout?: Dropout): NetworkPass {
  return ARCHITECTURES[architecture].run((name) => tensors[name] as NdArray, batch, dropout);
}

export function newNetwork(
  architecture: Network["architecture"],
  sizes: NetworkSizes,
  seed: readonly number[],
): Network {
  const { shapes, initialBound } = ARCHITECTURES[architecture];
  const tensors = Object.entries(shapes(sizes)).map(([name, dims], index): [string, NdArray] => {
    const tensor = zeros(...dims);
    const bound = initialBound(name, dims);
    if (bound > 0) fillUniform(tensor.data, bound, [...seed, index + 1]);
    return [name, tensor];
  });
  return { architecture, tensors: Object.fromEntries(tensors) };
}
