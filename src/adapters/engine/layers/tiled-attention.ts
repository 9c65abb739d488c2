import { getOrCreate } from "../../../domain/collections.ts";
import { gatherRows, reshape, zerosLike } from "../graph/kernels.ts";
import type { GraphInputs } from "../graph/runtime.ts";
import { scan } from "../graph/scan.ts";
import { differentiable, floats, indices, input, ints, type OnnxValue, onnx, type Tensor } from "../graph/tensor.ts";
import type { AttentionShape } from "../models/architecture.ts";
import { type Attention, attention } from "./attention.ts";
import { attentionTiles, type TokenForest } from "./attention-mask.ts";

/**
 * Attention that processes one tile of queries at a time, against only the keys visible to it. As in FlashAttention,
 * the full pattern is never in memory: the backward pass recomputes each tile's.
 */
export class TiledAttention implements Attention {
  /** This tile size is small enough to skip most masked keys, and large enough for efficient matrix products. */
  readonly maxTileQueries = 96;
  private readonly tileShape = input("int64"); // [tiles, queries, -1]
  /** The tiles for each window in use. */
  private readonly tiles = new Map<number, readonly [keys: Tensor, keyCounts: Tensor, mask: Tensor]>();

  *feed(forest: TokenForest, tileCount: number): GraphInputs {
    yield [this.tileShape, indices([tileCount, (forest.parents.length - forest.cached) / tileCount, -1])];
    for (const [window, tiles] of this.tiles) {
      const { count, queries, maxKeys, keys, keyCounts, mask } = attentionTiles(forest, tileCount, window);
      yield [tiles[0], indices(keys, [count, maxKeys])];
      yield [tiles[1], indices(keyCounts, [count, 1])];
      yield [tiles[2], floats(mask, [count, queries, maxKeys])];
    }
  }

  attend(q: Tensor, k: Tensor, v: Tensor, shape: AttentionShape): Tensor {
    const tiles = getOrCreate(this.tiles, shape.window, () => [input("int64"), input("int64"), input()] as const);
    const tiled = (x: OnnxValue): OnnxValue => onnx("Reshape", [x, this.tileShape]);
    const untiled = (x: OnnxValue): OnnxValue => reshape(x, -1, shape.heads * shape.headWidth);

    const look = (tileQ: OnnxValue, paddedIndex: OnnxValue, keyCount: OnnxValue, paddedMask: OnnxValue) => {
      const unpadded = (x: OnnxValue): OnnxValue => onnx("Slice", [x, ints(0), keyCount, ints(-1)]);
      const index = unpadded(paddedIndex);
      return {
        index,
        ...attention(shape, tileQ, gatherRows(k, index), gatherRows(v, index), unpadded(paddedMask)),
      };
    };

    const forward = scan([tiled(q), ...tiles], [], (tile) => ({ state: [], stacked: [look(...tile).z] }));
    const z = forward.stacked[0]!;

    return differentiable(untiled(z), [q, k, v], (dz) => {
      const over = [z, tiled(dz), tiled(q), ...tiles] as const;
      const { state, stacked } = scan(over, [zerosLike(k), zerosLike(v)], ([tileZ, tileDz, ...tile], sums) => {
        const { index, backward } = look(...tile);
        const [dq, ...shares] = backward(tileZ, tileDz);
        const cells = reshape(index, -1, 1);
        const added = sums.map((sum, i) => onnx("ScatterND", [sum, cells, shares[i]!], { reduction: "add" }));
        return { state: added, stacked: [dq] };
      });
      return [untiled(stacked[0]!), state[0]!, state[1]!];
    });
  }
}
