import type { AdaptedModule, LowRankUpdate } from "../adapted-module.ts";
import { dot, type Matrix, sliceOf, transposed } from "../nd-array.ts";

export interface ModuleChange {
  readonly module: string;
  /** Null for the output layer, which is in no block. */
  readonly layer: number | null;
  /** Its name inside a block, such as `mlp.up_proj`. */
  readonly part: string;
  /** The Frobenius norm of the difference between the two weights, over that of the frozen weight. */
  readonly relative: number;
}

/** Of two adapters on the same frozen weights. They may differ in rank and in modules, and either may be empty. */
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

/** ⟨B A, B' A'⟩ is the sum over pairs of ranks of (Bᵀ B') * (A A'ᵀ), so no full matrix is formed. */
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
