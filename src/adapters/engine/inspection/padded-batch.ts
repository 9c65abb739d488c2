import type { Tokens } from "../../../domain/chat/tokens.ts";
import { getOrCreate } from "../../../domain/collections.ts";
import { matmul, minus, plus, reshape, softmax, sumLast, times, transpose } from "../graph/kernels.ts";
import type { GraphInputs } from "../graph/runtime.ts";
import { differentiable, floats, indices, input, type OnnxValue, onnx, type Tensor } from "../graph/tensor.ts";
import { MASKED } from "../layers/attention-mask.ts";
import { Recurrence } from "../layers/recurrence.ts";
import type { ForwardPass, ModelShape } from "../models/architecture.ts";
import type { ResidentModel } from "../resident-model.ts";
import type { LoraLayers } from "../weights/lora.ts";

/**
 * A batch of texts right-padded to one length, with full attention patterns [texts, heads, query, key]. Other
 * activations are [texts * length, width]. Attention is causal, so no token attends to the padding.
 */
export class PaddedBatch {
  readonly pass: ForwardPass;
  readonly shape: ModelShape;
  private readonly recurrence: Recurrence;
  /** For each head width in use, the shape [texts, length, -1, headWidth]. */
  private readonly dims = new Map<number, Tensor>();
  /** For each window in use, the mask [length, length]. */
  private readonly masks = new Map<number, Tensor>();

  constructor(model: ResidentModel, lora: LoraLayers) {
    this.shape = model.architecture.shape;
    this.recurrence = new Recurrence(this.shape);
    this.pass = model.pass(lora, {
      attend: (q, k, v, layer) => this.attend(q, k, v, layer, (_name, x) => x),
      ...this.recurrence.operations,
    });
  }

  *feed(texts: readonly Tokens[], length: number): GraphInputs {
    const positions = Array.from({ length: texts.length * length }, (_, row) => row % length);
    yield [
      this.pass.tokens,
      indices(positions.map((position, row) => texts[(row - position) / length]![position] ?? 0)),
    ];
    yield* this.pass.positions.feed(positions);
    yield* this.recurrence.feed({ parents: positions.map((position, row) => (position ? row - 1 : -1)), cached: 0 });
    for (const [headWidth, dims] of this.dims) yield [dims, indices([texts.length, length, -1, headWidth])];
    for (const [window, tensor] of this.masks) {
      const mask = floats(new Float32Array(length * length), [length, length]);
      maskKeys(mask.data, length, window, MASKED);
      yield [tensor, mask];
    }
  }

  /** Attention with hooks. The mask is added after the scores hook, so no edit can expose later tokens or padding. */
  attend(q: Tensor, k: Tensor, v: Tensor, layer: number, hook: ForwardPass["hook"]): Tensor {
    const { heads, kvHeads, headWidth, window, scale } = this.shape.attention[layer]!;
    const dims = getOrCreate(this.dims, headWidth, () => input("int64"));
    const mask = getOrCreate(this.masks, window, () => input());
    // The query heads that share a key head are stacked as rows: [texts, kvHeads, group * length, last].
    const grouped = (x: OnnxValue): OnnxValue => reshape(x, 0, kvHeads, -1, 0);
    const apart = (x: OnnxValue): OnnxValue => reshape(x, 0, heads, -1, 0);
    const byHead = (x: OnnxValue): OnnxValue => grouped(transpose(onnx("Reshape", [x, dims]), 0, 2, 1, 3));
    const byRow = (x: OnnxValue, count: number): OnnxValue => reshape(transpose(x, 0, 2, 1, 3), -1, count * headWidth);
    const [queries, keys, values] = [byHead(q), byHead(k), byHead(v)];

    const products = differentiable(apart(matmul(queries, keys, { transB: true, scale })), [q, k], (dy) => [
      byRow(apart(matmul(grouped(dy), keys, { scale })), heads),
      byRow(matmul(grouped(dy), queries, { transA: true, scale }), kvHeads),
    ]);
    const scores = hook("hook_attn_scores", products);
    const shares = softmax(plus(scores, mask));
    const pattern = hook(
      "hook_pattern",
      differentiable(shares, [scores], (dy) => [times(shares, minus(dy, sumLast(times(dy, shares))))]),
    );
    return differentiable(byRow(apart(matmul(grouped(pattern), values)), heads), [pattern, v], (dz) => {
      const dOut = byHead(dz);
      return [
        apart(matmul(dOut, values, { transB: true })),
        byRow(matmul(grouped(pattern), dOut, { transA: true }), kvHeads),
      ];
    });
  }
}

/** Writes `value` at each masked key of a stack of [query, key] matrices. */
export function maskKeys(squares: Float32Array, length: number, window: number, value: number): void {
  for (let start = 0; start < squares.length; start += length) {
    const next = ((start / length) % length) + 1;
    squares.fill(value, start, start + Math.max(0, next - window)).fill(value, start + next, start + length);
  }
}
