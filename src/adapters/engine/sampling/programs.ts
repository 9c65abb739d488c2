/** The prefill and decoding graphs. Both return one cache row per token, laid out as `rowLayout` describes. */
import { getOrCreate } from "../../../domain/collections.ts";
import type { ScoredToken } from "../../../ports/sampler.ts";
import { concat, gatherRows, logSoftmax, softmax, splitAxis, times } from "../graph/kernels.ts";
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
import { cachedAttention } from "../layers/attention.ts";
import { EarlierTokens } from "../layers/earlier-tokens.ts";
import { likeliest } from "../layers/logprobs.ts";
import { type PackedTokens, packedFeeds } from "../layers/packed-inputs.ts";
import { runBlocks } from "../models/architecture.ts";
import type { LoraAdapter } from "../weights/lora.ts";
import { type KvCache, keyPlaneOf, rowLayout } from "./kv-cache.ts";
import { steerable } from "./steering.ts";

/** Computes the cache rows of prompt tokens. `past` holds the rows of the tokens that are already cached. */
export type PrefillProgram = (adapter: LoraAdapter, packed: PackedTokens, past: FloatArray) => Promise<FloatArray>;

export const buildPrefill = steerable<PrefillProgram>(async (model, lora, steer) => {
  const { shape } = model.architecture;
  const { planes, kvLength } = rowLayout(shape);
  const attention = model.device.attention();
  const ancestors = new EarlierTokens(shape.convReach);
  const past = input();
  const keysAndValues: OnnxValue[] = [];
  const convInputs: OnnxValue[] = [];

  const afterPast = (x: OnnxValue, start: number, width: number) =>
    stopGradient(concat([onnx("Slice", [past, ints(start), ints(start + width), ints(1)]), x], 0));
  const wholePlane = (x: OnnxValue, index: number) => {
    const { start, kvHeads, headWidth } = planes[index]!;
    keysAndValues[index] = x;
    return afterPast(x, start, kvHeads * headWidth);
  };
  const pass = model.pass(lora, {
    attend(q, k, v, layer) {
      const plane = keyPlaneOf(shape, layer);
      return attention.attend(q, wholePlane(k, plane), wholePlane(v, plane + 1), shape.attention[layer]!);
    },
    earlier: (x) => ancestors.gather(afterPast(x, kvLength + (convInputs.push(x) - 1) * shape.width, shape.width)),
  });
  runBlocks(model.architecture, { ...pass, hook: steer.hook });
  const program = await model.compile([concat([...keysAndValues, ...convInputs], 1)]);

  return async ({ values, steering }, packed, pastRows) => {
    const [rows] = await program.run([
      ...lora.feed(values),
      ...steer.feed(steering),
      ...packedFeeds(pass, attention, ancestors, packed),
      [past, pastRows],
    ]);
    return rows!;
  };
});

/** One sequence's decoding output. */
export interface DecodeOutput {
  readonly likeliest: ScoredToken;
  /** The logprobs before temperature, and the probabilities at the sequence's temperature, if it needs them. */
  readonly distribution?: { readonly logprobs: Float32Array; readonly probabilities: Float32Array };
}

/** Runs one decoding step for every cached sequence. */
export type DecodeProgram = (
  adapter: LoraAdapter,
  cache: KvCache,
  step: { tokens: readonly number[]; temperatures: readonly number[]; needDistribution: readonly boolean[] },
) => Promise<{ predictions: DecodeOutput[]; rows: FloatArray }>;

export const buildDecode = steerable<DecodeProgram>(async (model, lora, steer) => {
  const { architecture } = model;
  const { shape } = architecture;
  const past = rowLayout(shape).planes.map(() => input());
  const recent = Array.from({ length: shape.convReach }, () => input()); // each [slots, convLayers * width]
  const recentByLayer = recent.map((all) => splitAxis(all, Array(shape.convLayers).fill(shape.width), 1));
  const masks = new Map<number, OnnxValue>(); // by window
  const drawing = input("int64"); // slots
  const inverseTemperatures = input(); // [drawing, 1]
  const keysAndValues: OnnxValue[] = [];
  const convInputs: OnnxValue[] = [];

  const pass = model.pass(
    lora,
    {
      attend(q, k, v, layer) {
        const [attention, plane] = [shape.attention[layer]!, keyPlaneOf(shape, layer)];
        keysAndValues.splice(plane, 2, k, v);
        const mask = getOrCreate(masks, attention.window, () => input());
        return cachedAttention(attention, q, k, v, { keys: past[plane]!, values: past[plane + 1]!, mask });
      },
      earlier(x) {
        const layer = convInputs.push(x) - 1;
        return recentByLayer.map((layers) => stopGradient(layers[layer]!));
      },
    },
    { fewRows: model.device.narrowDecoding },
  );
  const stream = runBlocks(architecture, { ...pass, hook: steer.hook });
  const [logits] = pass.project(architecture.finalNorm(pass, stream), architecture.unembed);
  const logprobs = logSoftmax(logits!);
  const best = likeliest(logprobs, shape.vocabulary);
  // Copying distributions out takes a tenth of a step, so it is done only for sequences that need them.
  const wanted = gatherRows(logprobs, drawing);
  const distributions = [wanted, softmax(times(wanted, inverseTemperatures))];
  const fresh = concat([...keysAndValues, ...convInputs], 1);
  const program = await model.compile([fresh, best.token, best.logprob, ...distributions]);

  return async ({ values, steering }, cache, { tokens, temperatures, needDistribution }) => {
    // The first slot is always included, because WebGPU cannot run a kernel on an empty tensor.
    const slots = [...temperatures.keys()].filter((slot) => slot === 0 || needDistribution[slot]);
    const inverses = slots.map((slot) => 1 / Math.max(temperatures[slot]!, 1e-6));
    const [rows, best, bestLogprobs, logprobs, probabilities] = await program.run([
      ...lora.feed(values),
      ...steer.feed(steering),
      [pass.tokens, indices(tokens)],
      ...pass.positions.feed(cache.lengths),
      ...past.map((tensor, i) => [tensor, cache.plane(i)] as const),
      ...recent.map((tensor, i) => [tensor, cache.convInputs(i)] as const),
      ...[...masks].map(([window, tensor]) => [tensor, cache.mask(window)] as const),
      [drawing, indices(slots)],
      [inverseTemperatures, floats(inverses, [slots.length, 1])],
    ]);
    const predictions = tokens.map((_, slot) => {
      const likeliest = { token: best!.data[slot]!, logprob: bestLogprobs!.data[slot]! };
      if (!needDistribution[slot]) return { likeliest };
      const row = slots.indexOf(slot);
      return {
        likeliest,
        distribution: { logprobs: rowOf(logprobs!, row), probabilities: rowOf(probabilities!, row) },
      };
    });
    return { predictions, rows: rows! };
  };
});
