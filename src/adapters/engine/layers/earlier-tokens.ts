import { times } from "../graph/kernels.ts";
import { selectRows } from "../graph/ops.ts";
import type { GraphInputs } from "../graph/runtime.ts";
import { differentiable, floats, indices32, input, type Tensor } from "../graph/tensor.ts";
import type { TokenForest } from "./attention-mask.ts";

/** Graph inputs that locate the tokens before each packed token, which need not be in the preceding rows. */
export class EarlierTokens {
  /** For each distance back (1, 2, ...): the row of that earlier token, and a flag that is 0 if there is none. */
  private readonly generations: { row: Tensor; exists: Tensor }[];

  constructor(count: number) {
    this.generations = Array.from({ length: count }, () => ({ row: input("int32"), exists: input() }));
  }

  /** Given x [cached + tokens, width], returns the earlier tokens' rows as [tokens, width] for each distance back. */
  gather(x: Tensor): Tensor[] {
    return this.generations.map(({ row, exists }) => {
      const found = selectRows(x, row);
      return differentiable(times(found, exists), [found], (dy) => [times(dy, exists)]);
    });
  }

  *feed({ parents, cached }: TokenForest): GraphInputs {
    let rows = parents.slice(cached);
    for (const { row, exists } of this.generations) {
      // A token with no predecessor reads its own row, as an Infinity in another row would survive being zeroed.
      yield [row, indices32(rows.map((found, token) => (found < 0 ? cached + token : found)))];
      const flags = rows.map((found) => Number(found >= 0));
      yield [exists, floats(flags, [rows.length, 1])];
      rows = rows.map((found) => parents[found] ?? -1);
    }
  }
}
