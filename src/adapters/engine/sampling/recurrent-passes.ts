/** Convolutions and the delta rule in the prefill and decoding graphs, where they start from `RecurrentState`s. */
import { concat, gatherRows, reshape, splitAxis } from "../graph/kernels.ts";
import type { GraphInputs } from "../graph/runtime.ts";
import { type FloatArray, floats, indices, input, type OnnxValue, rowOf, stopGradient } from "../graph/tensor.ts";
import type { TokenForest } from "../layers/attention-mask.ts";
import { ChunkedDeltaRule } from "../layers/chunked-delta-rule.ts";
import { deltaStep, type PendingStates, writtenStates } from "../layers/delta-step.ts";
import { EarlierTokens } from "../layers/earlier-tokens.ts";
import type { RecurrentOperations } from "../layers/recurrence.ts";
import type { ModelShape } from "../models/architecture.ts";
import type { ProgramFactory } from "../resident-model.ts";
import { type RecurrentState, type StateCache, stateParts } from "./state-cache.ts";

/** The states that go into a prefill pass and come out of it. */
export interface PrefillStates {
  /** The state of each cached token that has a child in the pass, by its row in the forest. */
  readonly known: ReadonlyMap<number, RecurrentState>;
  /** The tokens whose states are returned, counted from the first that is not cached. */
  readonly wanted: readonly number[];
}

export class PrefillRecurrence {
  private readonly ancestors: EarlierTokens;
  private readonly rule: ChunkedDeltaRule | undefined;
  /** Each part of the known states, after a row of zeros. */
  private readonly known: OnnxValue[];
  private readonly wanted = input("int64");
  private readonly convolutions: OnnxValue[] = [];
  private readonly deltas: OnnxValue[] = [];

  readonly operations: RecurrentOperations = {
    earlier: (x) => {
      const past = reshape(this.known[this.convolutions.length]!, -1, this.shape.convWidth);
      const earlier = this.ancestors.gather(stopGradient(concat([past, x], 0)));
      const last = [x, ...earlier.slice(0, -1)].map((rows) => gatherRows(rows, this.wanted));
      this.convolutions.push(concat(last.reverse(), 1));
      return earlier;
    },
    deltaRule: (inputs) => {
      const [z, states] = this.rule!.resume(inputs, this.known[this.shape.convLayers + this.deltas.length]!);
      this.deltas.push(states);
      return stopGradient(z);
    },
  };

  constructor(private readonly shape: ModelShape) {
    this.ancestors = new EarlierTokens(shape.convReach);
    this.rule = shape.delta && new ChunkedDeltaRule(shape.delta);
    this.known = stateParts(shape).map(() => input());
  }

  /** Each part of the wanted states, once the blocks have been run. */
  get outputs(): OnnxValue[] {
    return [...this.convolutions, ...this.deltas];
  }

  *feed(forest: TokenForest, { known, wanted }: PrefillStates): GraphInputs {
    const states = [...known.values()];
    for (const [part, length] of stateParts(this.shape).entries()) {
      const stacked = floats(new Float32Array((1 + states.length) * length), [1 + states.length, length]);
      for (const [i, state] of states.entries()) rowOf(stacked, 1 + i).set(state[part]!);
      yield [this.known[part]!, stacked];
    }
    yield [this.wanted, indices(wanted)];

    // These layers see a smaller forest, in which each state stands for a chain of the tokens that it has inputs of.
    const reach = this.shape.convReach;
    const cached = (1 + states.length) * reach;
    const chainEnds = new Map([...known.keys()].map((row, i) => [row, (2 + i) * reach - 1]));
    const moved = (row: number): number =>
      row < forest.cached ? (chainEnds.get(row) ?? -1) : row - forest.cached + cached;
    const chains = Array.from({ length: cached }, (_, row) => (row % reach ? row - 1 : -1));
    const smaller = { parents: chains.concat(forest.parents.slice(forest.cached).map(moved)), cached };
    yield* this.ancestors.feed(smaller);
    const stateOf = (row: number): number => Math.floor(row / reach);
    yield* this.rule?.feed(smaller, { stateOf, wanted: wanted.map((token) => cached + token) }) ?? [];
  }
}

export class DecodeRecurrence {
  private readonly convolutions: { past: OnnxValue; newest: OnnxValue }[] = [];
  private readonly deltas: { states: PendingStates<OnnxValue>; pending: OnnxValue }[] = [];

  readonly operations: RecurrentOperations = {
    earlier: (x) => {
      const past = input();
      this.convolutions.push({ past, newest: x });
      return splitAxis(past, Array(this.shape.convReach).fill(this.shape.convWidth), 1).map(stopGradient).reverse();
    },
    deltaRule: (inputs) => {
      const states = pendingInputs();
      const { z, pending } = deltaStep(this.shape.delta!, inputs, states);
      this.deltas.push({ states, pending });
      return stopGradient(z);
    },
  };

  constructor(private readonly shape: ModelShape) {}

  /** What `StateCache.append` takes, once the blocks have been run. */
  get outputs(): OnnxValue[] {
    return [...this.convolutions.map(({ newest }) => newest), ...this.deltas.map(({ pending }) => pending)];
  }

  *feed(cache: StateCache): GraphInputs {
    for (const [layer, { past }] of this.convolutions.entries()) yield [past, cache.convInputs(layer)];
    for (const [layer, { states }] of this.deltas.entries()) yield* pendingFeeds(states, cache.deltaStates(layer));
  }
}

/** Builds the program that writes one layer's pending tokens into its states. */
export const buildStateWrite: ProgramFactory<(states: PendingStates<FloatArray>) => Promise<FloatArray>> = async (
  model,
) => {
  const inputs = pendingInputs();
  const program = await model.compile([writtenStates(model.architecture.shape.delta!, inputs)]);
  return async (states) => (await program.run(pendingFeeds(inputs, states)))[0]!;
};

function pendingInputs(): PendingStates<OnnxValue> {
  return { state: input(), keys: input(), corrections: input(), decays: input() };
}

function pendingFeeds(inputs: PendingStates<OnnxValue>, states: PendingStates<FloatArray>): GraphInputs {
  return (["state", "keys", "corrections", "decays"] as const).map((part) => [inputs[part], states[part]]);
}
