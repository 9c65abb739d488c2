import type { AdaptedModule, LowRankUpdate } from "../model-structure.ts";
import { dot, type Matrix, sliceOf, transposed } from "../nd-array.ts";

export interface ModuleChange {
  readonly module: string;
  /** The module's layer, or null for the output layer, which is in no block. */
  readonly layer: number | null;
  /** The module's name inside its block, such as `mlp.up_proj`. */
  readonly part: string;
  /** The Frobenius norm of the weight difference, divided by the norm of the frozen weight. */
  readonly relative: number;
}

/** Compares two adapters of one base model by module. Their ranks and modules may differ, and either may be empty. */
export function moduleChanges(before: readonly AdaptedModule[], after: readonly AdaptedModule[]): ModuleChange[] {
  const updates = (modules: readonly AdaptedModule[]) => new Map(modules.map(({ name, update }) => [name, update]));
  const [was, is] = [updates(before), updates(after)];
  const norms = new Map([...after, ...before].map(({ name, frozenNorm }) => [name, frozenNorm]));
  return [...norms].map(([module, norm]) => {
    const [, layer, part = module] = /\.(\d+)\.(.+)$/.exec(module) ?? [];
    const relative = distance(was.get(module), is.get(module)) / norm;
    return { module, layer: layer === undefined ? null : Number(layer), part, relative };
  });
}

function distance(u: LowRankUpdate | undefined, v: LowRankUpdate | undefined): number {
  return Math.sqrt(Math.max(0, inner(u, u) + inner(v, v) - 2 * inner(u, v)));
}

/** Returns the inner product ⟨B A, B' A'⟩ as the sum of (Bᵀ B') * (A A'ᵀ), without forming either full matrix. */
function inner(u: LowRankUpdate | undefined, v: LowRankUpdate | undefined): number {
  if (!u || !v) return 0;
  const [uColumns, vColumns] = [columnsOf(u.b), columnsOf(v.b)];
  let sum = 0;
  for (const [i, uColumn] of uColumns.entries()) {
    for (const [j, vColumn] of vColumns.entries()) {
      sum += dot(uColumn, vColumn) * dot(sliceOf(u.a, i).data, sliceOf(v.a, j).data);
    }
  }
  return u.scale * v.scale * sum;
}

function columnsOf(matrix: Matrix): Float32Array[] {
  const columns = transposed(matrix);
  return Array.from({ length: columns.dims[0] ?? 0 }, (_, column) => sliceOf(columns, column).data);
}
