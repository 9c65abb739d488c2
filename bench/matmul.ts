import { gemm } from "../src/adapters/engine/graph/kernels.ts";
import { OnnxRuntime } from "../src/adapters/engine/graph/runtime.ts";
import { floats, input } from "../src/adapters/engine/graph/tensor.ts";
import { secondsFor } from "./engine.ts";
import { torchDtypes } from "./inputs.ts";

const SIZE = 2048;

/** The ceiling for everything else: the best of several large square products. */
export async function matmulRate() {
  await torchDtypes();
  const x = input();
  const program = await new OnnxRuntime({ device: "cpu" }).compile([gemm(x, x, { transB: true })]);
  const matrix = floats(new Float32Array(SIZE * SIZE).fill(0.5), [SIZE, SIZE]);
  let best = Number.POSITIVE_INFINITY;
  for (let i = 0; i < 10; i++) best = Math.min(best, await secondsFor(() => program.run([[x, matrix]])));
  console.log(`ONNX Runtime multiplies at ${((2 * SIZE ** 3) / best / 1e9).toFixed(0)} GFLOP/s in float32.`);
}
