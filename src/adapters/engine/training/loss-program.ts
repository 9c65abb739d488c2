import { getOrCreate } from "../../../domain/collections.ts";
import type { Loss } from "../../../domain/training/loss.ts";
import { backpropagate, withGradientCheckpointing } from "../graph/autodiff.ts";
import { minus, plus, reshape, times, zerosLike } from "../graph/kernels.ts";
import { selectRows } from "../graph/ops.ts";
import type { GraphInputs, OnnxRuntime } from "../graph/runtime.ts";
import { floats, indices, indices32, input, type OnnxValue, onnx } from "../graph/tensor.ts";
import { targetLogprobs } from "../layers/logprobs.ts";
import { AttentionTiling, packedFeeds } from "../layers/packed-inputs.ts";
import { Recurrence } from "../layers/recurrence.ts";
import { outputWidth, type Projection, runBlocks } from "../models/architecture.ts";
import type { ProgramFactory, ResidentModel } from "../resident-model.ts";
import { steerable, UNSTEERED } from "../sampling/steering.ts";
import { BaseWeights } from "../weights/base-weights.ts";
import type { FrozenMatrix } from "../weights/frozen-matrix.ts";
import { FullWeights } from "../weights/full-weights.ts";
import { IntegerProducts } from "../weights/integer-products.ts";
import type { LoraAdapter, LoraLayers } from "../weights/lora.ts";
import { type DropoutDraw, LoraDropout } from "../weights/lora-dropout.ts";
import type { PackedBatch } from "./packing.ts";
import { adapterParameters, allWeights } from "./trained-parameters.ts";

/** A position whose logprob is needed. Only such positions go through the output layer. */
export interface ScoredPosition {
  readonly row: number;
  readonly target: number;
  readonly weight: number;
  readonly sampled: number;
}

export interface BackwardOptions {
  /** The flat gradient that the pass adds to. */
  readonly gradient: Float32Array;
  readonly dropout?: DropoutDraw;
}

/** Computes the logprob at each scored position. One that was built with a backward pass needs `backward`. */
export type LossProgram = (
  adapter: LoraAdapter,
  pack: PackedBatch,
  scored: readonly ScoredPosition[],
  loss: Loss,
  backward?: BackwardOptions,
) => Promise<Float32Array>;

export const buildForward = steerable((model, lora, steer) =>
  buildLossProgram(model, lora, { backward: false, steer }),
);

/** A model caches its programs by their factory, so each kind has one. */
const backwardFactories = new Map<string, ProgramFactory<LossProgram>>();

interface BackwardKind {
  /** Turns on gradient checkpointing, for a batch whose activations would not fit in memory. */
  readonly recompute: boolean;
  readonly dropout: boolean;
  /** The passes whose products with frozen weights are in integers. */
  readonly integers: "none" | "backward" | "both";
}

export function buildBackward(kind: BackwardKind): ProgramFactory<LossProgram> {
  const key = `${kind.recompute} ${kind.dropout} ${kind.integers}`;
  return getOrCreate(backwardFactories, key, () => (model, lora) => buildLossProgram(model, lora, kind));
}

async function buildLossProgram(
  model: ResidentModel,
  lora: LoraLayers,
  { backward = true, recompute = false, dropout = false, integers = "none", steer = UNSTEERED },
): Promise<LossProgram> {
  const { architecture, device } = model;
  const attention = device.attention();
  const recurrence = new Recurrence(architecture.shape);
  const masks = dropout ? new LoraDropout() : undefined;
  const trained =
    model.weights instanceof FullWeights
      ? allWeights(architecture, model.weights)
      : adapterParameters(architecture, lora);
  const rounded =
    integers !== "none" && model.weights instanceof BaseWeights
      ? await inIntegers(model.weights, model.runtime, integers === "both")
      : undefined;
  const pass = model.pass(
    lora,
    {
      attend: (q, k, v, layer) => attention.attend(q, k, v, architecture.shape.attention[layer]!),
      ...recurrence.operations,
    },
    { dropout: masks, trained: trained.weights, matrixOf: rounded?.matrixOf },
  );
  const { inBlocks } = trained;
  const inUnembed = backward ? trained.inUnembed : [];
  const lossGradient = new LossGradient();
  const rows = input("int32"); // [chunks * rows]
  const chunkShape = input("int64");
  // `live` is 0 in the last chunk's padding rows, because a zero weight does not zero every loss's gradient.
  const [targets, weights, sampled, live] = [input("int32"), input(), input(), input()]; // [chunks, rows, 1]

  const stream = runBlocks(architecture, { ...pass, hook: steer.hook }, (block, x, shared) =>
    recompute ? withGradientCheckpointing(block, x, () => [...inBlocks, ...shared]) : block(x),
  );
  const hidden = architecture.finalNorm(pass, selectRows(stream, rows));

  // All the logits would take more memory than the blocks, so each chunk is computed and backpropagated in turn.
  const chunked = [onnx("Reshape", [hidden, chunkShape]), targets, weights, sampled, live] as const;
  const head = device.scan(chunked, inUnembed.map(zerosLike), ([h, target, weight, q, isLive], sums) => {
    const p = targetLogprobs(pass.project(h, architecture.unembed)[0]!, target);
    if (!backward) return { state: [], stacked: [p] };
    const [dh, ...shares] = backpropagate(p, times(lossGradient.at(p, q, weight), isLive), [h, ...inUnembed]);
    return { state: sums.map((sum, i) => plus(sum, shares[i]!)), stacked: [p, dh!] };
  });

  const [logprobs, dHidden] = head.stacked;
  const outputs = [logprobs!];
  if (dHidden) {
    const gradients = [
      ...backpropagate(hidden, reshape(dHidden, -1, architecture.shape.width), inBlocks),
      ...head.state,
    ];
    outputs.push(...trained.outputs(gradients));
  }
  await rounded?.products.roundWeights();
  const program = await model.compile(outputs);

  return async ({ values, steering }, pack, scored, loss, options) => {
    const chunks = new AttentionTiling(scored.length, device.logitRows(architecture.shape.vocabulary));
    // The blocks also run on the rows that pad the last attention tile, so those need dropout masks too.
    const tiles = new AttentionTiling(pack.tokens.length, attention.maxTileQueries);
    const dims = [chunks.count, chunks.rows, 1];
    const column = (key: keyof ScoredPosition): number[] =>
      chunks.pad(
        scored.map((position) => position[key]),
        0,
      );
    const [logprobs, ...gradients] = await program.run([
      ...lora.feed(values),
      ...steer.feed(steering),
      ...packedFeeds(pass, attention, recurrence, { ...pack, cached: 0 }),
      ...lossGradient.feed(loss),
      ...(masks?.feed(options!.dropout!, tiles.count * tiles.rows, chunks.rows) ?? []),
      [rows, indices32(column("row"))],
      [chunkShape, indices([chunks.count, chunks.rows, -1])],
      [targets, indices32(column("target"), dims)],
      [weights, floats(column("weight"), dims)],
      [sampled, floats(column("sampled"), dims)],
      [live, floats(chunks.pad(Array(scored.length).fill(1), 0), dims)],
    ]);
    if (options) trained.accumulate(options.gradient, gradients);
    return logprobs!.data;
  };
}

/** Chooses which products with frozen weights are made in integers. */
async function inIntegers(
  weights: BaseWeights,
  runtime: OnnxRuntime,
  roundsForward: boolean,
): Promise<{ products: IntegerProducts; matrixOf: (projection: Projection) => FrozenMatrix }> {
  const products = await IntegerProducts.open(runtime);
  const matrices = new Map<Projection, FrozenMatrix>();
  const matrixOf = (projection: Projection): FrozenMatrix => {
    const rounded = getOrCreate(matrices, projection, () =>
      products.matrix(
        (target) => weights.readMatrix(projection, target),
        outputWidth(projection),
        projection.inputWidth,
      ),
    );
    return {
      forward: (roundsForward ? rounded : weights.matrix(projection)).forward,
      // The gradient of the logits is mostly tiny probabilities, which would all be rounded to zero.
      backward: (projection.role === "unembed" ? weights.matrix(projection) : rounded).backward,
    };
  };
  return { products, matrixOf };
}

type ClipRange = readonly [low: number, high: number];

const ANY: ClipRange = [0, 3e38];
const ONE: ClipRange = [1, 1];

/**
 * The derivative of a loss by a target's logprob p. For all of Tinker's losses it is
 *
 *     beta * (p - q) - A * clip(r, scale) * [A * r <= A * clip(r, trust)],   with r = exp(p - q),
 *
 * so the loss is five numbers fed to one compiled graph.
 */
class LossGradient {
  private readonly scale = [input(), input()] as const;
  private readonly trust = [input(), input()] as const;
  private readonly beta = input();

  at(p: OnnxValue, q: OnnxValue, weight: OnnxValue): OnnxValue {
    const ratio = onnx("Exp", [minus(p, q)]);
    const clip = (range: readonly OnnxValue[]): OnnxValue => onnx("Clip", [ratio, ...range]);
    const overshoot = times(weight, minus(ratio, clip(this.trust)));
    const trusted = minus(1, onnx("Ceil", [onnx("Tanh", [onnx("Relu", [overshoot])])])); // 0 if overshoot > 0, else 1
    return minus(times(minus(p, q), this.beta), times(weight, clip(this.scale), trusted));
  }

  feed(loss: Loss): GraphInputs {
    const { scale = ONE, trust = ANY, beta = 0 } = termsOf(loss);
    const numbers = [...scale, ...trust, beta];
    return [...this.scale, ...this.trust, this.beta].map((tensor, i) => [tensor, floats([numbers[i]!], [])]);
  }
}

function termsOf(loss: Loss): { scale?: ClipRange; trust?: ClipRange; beta?: number } {
  switch (loss.name) {
    case "cross_entropy":
      return {};
    case "importance_sampling":
      return { scale: ANY };
    case "ppo":
      return { scale: ANY, trust: [loss.clipLow, loss.clipHigh] };
    case "cispo":
      return { scale: [loss.clipLow, loss.clipHigh] };
    case "dro":
      return { beta: loss.beta };
  }
}
