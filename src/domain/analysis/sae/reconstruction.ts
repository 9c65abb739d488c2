import { dot, type Matrix, sliceOf } from "../nd-array.ts";
import type { SparseCode } from "./dictionary.ts";

export interface ReconstructionMetrics {
  readonly tokens: number;
  /** The mean number of latents that fire on a token. */
  readonly l0: number;
  /** 1 - squared error / squared distance from the targets' mean. Null if the targets do not vary. */
  readonly explained_variance: number | null;
  /** The number of latents that fired at least once. */
  readonly live_latents: number;
}

export class ReconstructionTally {
  private readonly live = new Set<number>();
  private readonly sums: Float64Array;
  private tokens = 0;
  private firings = 0;
  private squares = 0;
  private squaredError = 0;

  constructor(width: number) {
    this.sums = new Float64Array(width);
  }

  add(codes: readonly SparseCode[], predictions: Matrix, targets: Matrix): void {
    codes.forEach((code, row) => {
      const [predicted, target] = [sliceOf(predictions, row).data, sliceOf(targets, row).data];
      for (const { latent } of code) this.live.add(latent);
      for (let i = 0; i < target.length; i++) {
        this.sums[i] = (this.sums[i] as number) + (target[i] as number);
        this.squaredError += ((target[i] as number) - (predicted[i] as number)) ** 2;
      }
      this.squares += dot(target, target);
      this.firings += code.length;
      this.tokens++;
    });
  }

  get fit(): ReconstructionMetrics {
    const { tokens, firings, squares, squaredError } = this;
    const spread = squares - this.sums.reduce((total, sum) => total + sum ** 2, 0) / tokens;
    return {
      tokens,
      l0: firings / tokens,
      // If all targets are equal, the remaining spread is only rounding error.
      explained_variance: spread > 1e-9 * squares ? 1 - squaredError / spread : null,
      live_latents: this.live.size,
    };
  }
}
