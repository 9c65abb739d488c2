import { addToRows, gatherRows, times } from "../graph/kernels.ts";
import type { GraphInputs } from "../graph/runtime.ts";
import { differentiable, floats, indices32, input, type OnnxValue, type Tensor } from "../graph/tensor.ts";
import type { TokenForest } from "./attention-mask.ts";

/** Graph inputs that locate the tokens before each packed token, which need not be in the preceding rows. */
export class EarlierTokens {
  /**
   * For each distance back (1, 2, ...): the row that each token reads, and for the gradient, the first token that reads
   * each row and the other readers. Scattering is slow, and only the few tokens after a branch are left to need it.
   */
  private readonly generations: {
    read: RowChoice;
    firstReader: RowChoice;
    otherReaders: RowChoice;
    otherRows: Tensor;
  }[];

  constructor(count: number) {
    this.generations = Array.from({ length: count }, () => ({
      read: new RowChoice(),
      firstReader: new RowChoice(),
      otherReaders: new RowChoice(),
      otherRows: input("int32"),
    }));
  }

  /** Given x [cached + tokens, width], returns the earlier tokens' rows as [tokens, width] for each distance back. */
  gather(x: Tensor): Tensor[] {
    return this.generations.map(({ read, firstReader, otherReaders, otherRows }) =>
      differentiable(read.from(x), [x], (dy) => [addToRows(firstReader.from(dy), otherRows, otherReaders.from(dy))]),
    );
  }

  *feed({ parents, cached }: TokenForest): GraphInputs {
    let rows = parents.slice(cached);
    for (const { read, firstReader, otherReaders, otherRows } of this.generations) {
      const first = parents.map(() => -1);
      // The list starts with a row of zeros, because WebGPU cannot run a kernel on an empty tensor.
      const others = [-1];
      rows.forEach((row, token) => {
        if (row >= 0 && first[row]! >= 0) others.push(token);
        else if (row >= 0) first[row] = token;
      });
      yield* read.feed(rows, cached);
      yield* firstReader.feed(first);
      yield* otherReaders.feed(others);
      yield [otherRows, indices32(others.map((token) => rows[token] ?? 0))];
      rows = rows.map((found) => parents[found] ?? -1);
    }
  }
}

/** Selects rows of a matrix by a list in which -1 stands for a row of zeros. */
class RowChoice {
  private readonly rows = input("int32");
  private readonly exists = input();

  from(x: OnnxValue): OnnxValue {
    return times(gatherRows(x, this.rows), this.exists);
  }

  /** Zeros are made from the token's own row, `offset` further on, as another row's Infinity would survive. */
  *feed(rows: readonly number[], offset = 0): GraphInputs {
    yield [this.rows, indices32(rows.map((row, own) => (row < 0 ? offset + own : row)))];
    yield [
      this.exists,
      floats(
        rows.map((row) => Number(row >= 0)),
        [rows.length, 1],
      ),
    ];
  }
}
