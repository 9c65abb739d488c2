/**
 * Float32 weights that are compiled into a sampling program. The kernel then lays them out once instead of on every
 * call, which makes a step of one sequence several times faster, and costs a copy of the weights for each program.
 */
import { concat, gemm, plus, splitAxis } from "../graph/kernels.ts";
import type { OnnxRuntime } from "../graph/runtime.ts";
import { type FloatArray, floats, input, stopGradient, type Tensor, weight } from "../graph/tensor.ts";
import type { Projection } from "../models/architecture.ts";
import { rowRanges } from "./frozen-matrix.ts";
import type { ModelWeights } from "./full-weights.ts";
import { factorName, type LoraAdapter } from "./lora.ts";

/** Computes the output of each of a projection's modules. */
export type ModuleProducts = (x: Tensor, projection: Projection) => Tensor[];

/** ONNX Runtime takes no compiled-in tensor of over 2 GB. */
const MOST_WEIGHTS = 2 ** 28;

/** Returns the matrix [out, in] of each of a projection's modules, as views of the model's own. */
function moduleMatrices(weights: ModelWeights, projection: Projection): FloatArray[] {
  let end = 0;
  return projection.modules.map(({ width }) => {
    end += width;
    return rowsOf(weights.matrix(projection).floats!, end - width, end);
  });
}

function rowsOf(matrix: FloatArray, start: number, end: number): FloatArray {
  const columns = matrix.dims[1]!;
  if (end - start === matrix.dims[0]) return matrix;
  return floats(matrix.data.subarray(start * columns, end * columns), [end - start, columns]);
}

/** Each module has its own product, because splitting a joint one would copy it. `merged` replaces some matrices. */
export function prepackedProducts(
  weights: ModelWeights,
  merged?: ReadonlyMap<Projection, FloatArray[]>,
): ModuleProducts {
  return (x, projection) => {
    const bias = weights.bias(projection);
    const widths = projection.modules.map(({ width }) => width);
    const biases = bias && splitAxis(bias, widths, 0);
    return (merged?.get(projection) ?? moduleMatrices(weights, projection)).map((matrix, i) => {
      const parts = rowRanges(matrix.dims, MOST_WEIGHTS).map(([start, end]) =>
        gemm(x, weight(rowsOf(matrix, start, end), { compiledIn: true }), { transB: true }),
      );
      return stopGradient(biases ? plus(concat(parts, 1), biases[i]!) : concat(parts, 1));
    });
  };
}

/** Calls `compile` with the products of W + (alpha / rank) * B A. Afterwards, only its programs hold those weights. */
export async function withMergedProducts<Result>(
  { weights, runtime }: { weights: ModelWeights; runtime: OnnxRuntime },
  { lora, values }: LoraAdapter,
  compile: (products: ModuleProducts) => Promise<Result>,
): Promise<Result> {
  const [w, a, b] = [input(), input(), input()];
  const factors = new Map(lora.named(values));
  const merged = new Map<Projection, FloatArray[]>();
  const program = await runtime.compile([gemm(b, a, { scale: lora.config.alpha / lora.config.rank }, w)]);
  try {
    for (const projection of lora.projections) {
      const sums: FloatArray[] = [];
      for (const [i, matrix] of moduleMatrices(weights, projection).entries()) {
        const factor = (name: "A" | "B") => factors.get(factorName(projection.modules[i]!.name, name))!;
        if (!factor("A")) {
          // A view of its own, because the merged matrices are emptied below.
          sums.push({ ...matrix });
          continue;
        }
        sums.push(
          ...(await program.run([
            [w, matrix],
            [a, factor("A")],
            [b, factor("B")],
          ])),
        );
      }
      merged.set(projection, sums);
    }
    return await compile(prepackedProducts(weights, merged));
  } finally {
    // The programs' graphs still refer to these arrays, which would keep a further copy of the weights in memory.
    for (const sum of [...merged.values()].flat()) Object.assign(sum, { data: new Float32Array() });
    await program.release();
  }
}
