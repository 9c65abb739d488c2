import { getOrCreate } from "../../../domain/collections.ts";
import { fillUniform } from "../../../domain/random.ts";
import { concat, gatherRows, gemm, plus, splitAxis, times } from "../graph/kernels.ts";
import type { GraphInputs } from "../graph/runtime.ts";
import { floats, indices32, input, jointlyDifferentiable, type OnnxValue, type Tensor } from "../graph/tensor.ts";
import type { Projection } from "../models/architecture.ts";

/** The number of masks that are drawn for each width in a pass. */
const MASKS = 1024;

/** What decides the masks of one pass. */
export interface DropoutDraw {
  readonly rate: number;
  readonly seed: readonly number[];
}

/**
 * Dropout on the input of each adapter, as in PEFT. The masks are graph inputs, so a recomputed block gets the same
 * ones. A mask for every token and module would be as large as all the activations, so a pass draws a table of masks,
 * from which each token picks one at random for each module.
 */
export class LoraDropout {
  private readonly tables = new Map<number, Tensor>();
  private readonly picks = new Map<Projection, Tensor[]>();

  /** LoRA's down-projection for each of a projection's adapted modules. `a` is their A matrices, stacked. */
  down(projection: Projection, x: Tensor, a: Tensor, ranks: readonly number[]): Tensor[] {
    const table = getOrCreate(this.tables, projection.inputWidth, () => input());
    const picks = getOrCreate(this.picks, projection, () => ranks.map(() => input("int32")));
    const factors = splitAxis(a, ranks, 0);
    const masks = (): OnnxValue[] => picks.map((pick) => gatherRows(table, pick));
    const lows = masks().map((mask, i) => gemm(times(x, mask), factors[i]!, { transB: true }));
    return jointlyDifferentiable(lows, [x, a], (dys) => {
      // The masks are gathered again, so that only x is kept for the backward pass.
      const again = masks();
      const dx = plus(...dys.map((dy, i) => times(gemm(dy, factors[i]!), again[i]!)));
      const da = dys.map((dy, i) => gemm(dy, times(x, again[i]!), { transA: true }));
      return [dx, concat(da, 0)];
    });
  }

  /** The blocks read `tokens` rows, and the output layer reads `logitRows` at a time. */
  *feed({ rate, seed }: DropoutDraw, tokens: number, logitRows: number): GraphInputs {
    let stream = 0;
    const uniform = (count: number): Float32Array => fillUniform(new Float32Array(count), 0.5, [...seed, ++stream]);
    for (const [width, table] of this.tables) {
      const masks = uniform(MASKS * width);
      for (let i = 0; i < masks.length; i++) masks[i] = masks[i]! + 0.5 < rate ? 0 : 1 / (1 - rate);
      yield [table, floats(masks, [MASKS, width])];
    }
    for (const [{ role }, picks] of this.picks) {
      for (const pick of picks) {
        const draws = uniform(role === "unembed" ? logitRows : tokens);
        yield [pick, indices32(draws.map((draw) => Math.floor((draw + 0.5) * MASKS) % MASKS))];
      }
    }
  }
}
