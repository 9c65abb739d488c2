/** The prefill and decoding graphs. Both return one cache row per token, laid out as `rowLayout` describes. */

import { getOrCreate } from "../../../domain/collections.ts";
import type { ScoredToken } from "../../../ports/sampler.ts";
import { concat, gatherRows, logSoftmax, softmax, times } from "../graph/kernels.ts";
import type { CompiledGraph } from "../graph/runtime.ts";
import {
  type FloatArray,
  floats,
  indices,
  input,
  ints,
  type OnnxValue,
  onnx,
  rowOf,
  stopGradient,
} from "../graph/tensor.ts";
import type { TokenForest } from "../layers/attention-mask.ts";
import { cachedAttention } from "../layers/cached-attention.ts";
import { likeliest } from "../layers/logprobs.ts";
import { type PackedTokens, packedFeeds } from "../layers/packed-inputs.ts";
import { runBlocks } from "../models/architecture.ts";
import type { ResidentModel } from "../resident-model.ts";
import type { LoraAdapter, LoraLayers } from "../weights/lora.ts";
import type { ModuleProducts } from "../weights/prepacked.ts";
import { type KvCache, keyPlaneOf, rowLayout } from "./kv-cache.ts";
import { buildStateWrite, DecodeRecurrence, PrefillRecurrence, type PrefillStates } from "./recurrent-passes.ts";
import type { RecurrentState, StateCache } from "./state-cache.ts";
import type { SteeringHook } from "./steering.ts";

/** What a sampling program is built from. */
export interface ProgramParts {
  readonly model: ResidentModel;
  readonly lora: LoraLayers;
  readonly steer: SteeringHook;
  readonly products?: ModuleProducts;
  compile(outputs: readonly OnnxValue[]): Promise<CompiledGraph>;
}

/** Computes the cache rows of prompt tokens. `past` holds the rows of the tokens that are already cached. */
export type PrefillProgram = (
  adapter: LoraAdapter,
  packed: PackedTokens,
  past: FloatArray,
  states: PrefillStates,
) => Promise<{ rows: FloatArray; states: RecurrentState[] }>;

/** The graph output for cache rows. A model with no attention has none, and its rows are `NO_ROWS`. */
const cacheRows = (planes: readonly OnnxValue[]): OnnxValue[] => (planes.length > 0 ? [concat(planes, 1)] : []);
const NO_ROWS = floats([], [0, 0]);

export async function buildPrefill({ model, lora, steer, products, compile }: ProgramParts): Promise<PrefillProgram> {
  const { shape } = model.architecture;
  const { planes } = rowLayout(shape);
  const attention = model.device.attention();
  const recurrence = new PrefillRecurrence(shape);
  const past = input();
  const keysAndValues: OnnxValue[] = [];

  const wholePlane = (x: OnnxValue, index: number) => {
    const { start, kvHeads, headWidth } = planes[index]!;
    keysAndValues[index] = x;
    const cached = onnx("Slice", [past, ints(start), ints(start + kvHeads * headWidth), ints(1)]);
    return stopGradient(concat([cached, x], 0));
  };
  const pass = model.pass(
    lora,
    {
      attend(q, k, v, layer) {
        const plane = keyPlaneOf(shape, layer);
        return attention.attend(q, wholePlane(k, plane), wholePlane(v, plane + 1), shape.attention[layer]!);
      },
      ...recurrence.operations,
    },
    { products },
  );
  runBlocks(model.architecture, { ...pass, hook: steer.hook });
  const program = await compile([...recurrence.outputs, ...cacheRows(keysAndValues)]);

  return async ({ values, steering }, packed, pastRows, states) => {
    const feed = (forest: TokenForest) => recurrence.feed(forest, states);
    const outputs = await program.run([
      ...lora.feed(values),
      ...steer.feed(steering),
      ...packedFeeds(pass, attention, { feed }, packed),
      [past, pastRows],
    ]);
    const parts = outputs.splice(0, recurrence.outputs.length);
    // Each state is copied, because a view would keep the others in memory.
    return {
      rows: outputs[0] ?? NO_ROWS,
      states: states.wanted.map((_, i) => parts.map((part) => rowOf(part, i).slice())),
    };
  };
}

/** One sequence's decoding output. */
export interface DecodeOutput {
  readonly likeliest: ScoredToken;
  /** The logprobs before temperature, and the probabilities at the sequence's temperature, if it needs them. */
  readonly distribution?: { readonly logprobs: Float32Array; readonly probabilities: Float32Array };
}

/** What each sequence reads in a decoding step, and what it needs of the output. */
export interface DecodeStep {
  readonly tokens: readonly number[];
  readonly temperatures: readonly number[];
  readonly needDistribution: readonly boolean[];
}

/** Runs one decoding step for every cached sequence, and advances their recurrent states. */
export type DecodeProgram = (
  adapter: LoraAdapter,
  cache: KvCache,
  states: StateCache,
  step: DecodeStep,
) => Promise<{ predictions: DecodeOutput[]; rows: FloatArray }>;

export async function buildDecode({ model, lora, steer, products, compile }: ProgramParts): Promise<DecodeProgram> {
  const { architecture } = model;
  const { shape } = architecture;
  const past = rowLayout(shape).planes.map(() => input());
  const recurrence = new DecodeRecurrence(shape);
  const masks = new Map<number, OnnxValue>(); // by window
  const drawing = input("int64"); // slots
  const inverseTemperatures = input(); // [drawing, 1]
  const keysAndValues: OnnxValue[] = [];

  const pass = model.pass(
    lora,
    {
      attend(q, k, v, layer) {
        const [attention, plane] = [shape.attention[layer]!, keyPlaneOf(shape, layer)];
        keysAndValues.splice(plane, 2, k, v);
        const mask = getOrCreate(masks, attention.window, () => input());
        return cachedAttention(attention, q, k, v, { keys: past[plane]!, values: past[plane + 1]!, mask });
      },
      ...recurrence.operations,
    },
    { fewRows: model.device.narrowDecoding, products },
  );
  const stream = runBlocks(architecture, { ...pass, hook: steer.hook });
  const [logits] = pass.project(architecture.finalNorm(pass, stream), architecture.unembed);
  const logprobs = logSoftmax(logits!);
  const best = likeliest(logprobs, shape.vocabulary);
  // Copying distributions out takes a tenth of a step, so it is done only for sequences that need them.
  const wanted = gatherRows(logprobs, drawing);
  const distributions = [wanted, softmax(times(wanted, inverseTemperatures))];
  const fresh = [...recurrence.outputs, ...cacheRows(keysAndValues)];
  const program = await compile([best.token, best.logprob, ...distributions, ...fresh]);

  return async ({ values, steering }, cache, states, { tokens, temperatures, needDistribution }) => {
    await states.makeRoom(async (pending) => (await model.program(buildStateWrite, lora))(pending));
    // The first slot is always included, because WebGPU cannot run a kernel on an empty tensor.
    const slots = [...temperatures.keys()].filter((slot) => slot === 0 || needDistribution[slot]);
    const inverses = slots.map((slot) => 1 / Math.max(temperatures[slot]!, 1e-6));
    const [best, bestLogprobs, logprobs, probabilities, ...outputs] = await program.run([
      ...lora.feed(values),
      ...steer.feed(steering),
      [pass.tokens, indices(tokens)],
      ...pass.positions.feed(cache.lengths),
      ...past.map((tensor, i) => [tensor, cache.plane(i)] as const),
      ...recurrence.feed(states),
      ...[...masks].map(([window, tensor]) => [tensor, cache.mask(window)] as const),
      [drawing, indices(slots)],
      [inverseTemperatures, floats(inverses, [slots.length, 1])],
    ]);
    states.append(outputs.splice(0, recurrence.outputs.length));
    const predictions = tokens.map((_, slot) => {
      const likeliest = { token: best!.data[slot]!, logprob: bestLogprobs!.data[slot]! };
      if (!needDistribution[slot]) return { likeliest };
      const row = slots.indexOf(slot);
      return {
        likeliest,
        distribution: { logprobs: rowOf(logprobs!, row), probabilities: rowOf(probabilities!, row) },
      };
    });
    return { predictions, rows: outputs[0] ?? NO_ROWS };
  };
}
