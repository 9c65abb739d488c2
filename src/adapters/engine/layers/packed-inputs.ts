import type { GraphInputs } from "../graph/runtime.ts";
import { indices } from "../graph/tensor.ts";
import type { ForwardPass } from "../models/architecture.ts";
import type { Attention } from "./attention.ts";
import type { TokenForest } from "./attention-mask.ts";
import type { Recurrence } from "./recurrence.ts";

/** The input of a packed forward pass. `tokens` and `positions` cover only the tokens that are not cached. */
export interface PackedTokens extends TokenForest {
  readonly tokens: readonly number[];
  readonly positions: readonly number[];
}

/** Builds the graph inputs for packed tokens. The padding rows in the last tile attend only to themselves. */
export function* packedFeeds(
  pass: ForwardPass,
  attention: Attention,
  recurrence: Pick<Recurrence, "feed">,
  packed: PackedTokens,
): GraphInputs {
  const { tokens, positions, parents, cached } = packed;
  const tiling = new AttentionTiling(tokens.length, attention.maxTileQueries);
  const padded = tiling.pad(tokens, 0);
  yield [pass.tokens, indices(padded)];
  yield* pass.positions.feed(tiling.pad(positions, 0));
  const forest = { parents: parents.concat(padded.slice(tokens.length).fill(-1)), cached };
  yield* attention.feed(forest, tiling.count);
  yield* recurrence.feed(forest);
}

/** Splits rows into equal tiles with the least padding, which is less than one row per tile. */
export class AttentionTiling {
  readonly count: number;
  readonly rows: number;

  constructor(length: number, maxRows: number) {
    this.count = Math.ceil(length / maxRows);
    this.rows = Math.ceil(length / this.count);
  }

  pad(values: readonly number[], filler: number): number[] {
    return Array.from({ length: this.count * this.rows }, (_, i) => values[i] ?? filler);
  }
}
