import { createRequire } from "node:module";
import type * as Ort from "onnxruntime-node";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import { maxLast, meanLast, minus, plus, sumLast, times, transpose } from "./kernels.ts";
import { reachable, toOnnx } from "./onnx-model.ts";
import {
  dtypeOfArray,
  type FloatArray,
  type NumericArray,
  type OnnxNode,
  type OnnxValue,
  type OperatorNode,
  onnx,
  onnxOutputs,
} from "./tensor.ts";

export type GraphInputs = Iterable<readonly [OnnxValue, NumericArray]>;

/** A compiled graph. `run` blocks the thread while it computes. */
export interface CompiledGraph {
  /** Returns one array for each graph output. Feeds that the outputs do not depend on are ignored. */
  run(feeds: GraphInputs): Promise<FloatArray[]>;
  release(): Promise<void>;
}

type SessionOptions = Ort.InferenceSession.SessionOptions;

const COMMON_OPTIONS: SessionOptions = {
  // Graphs are built with fused operators already. The optimizer would slow start-up and undo gradient checkpointing.
  graphOptimizationLevel: "disabled",
  // ONNX Runtime would cache a memory pattern for each input shape, and input shapes rarely repeat.
  enableMemPattern: false,
  logSeverityLevel: 3,
};

const DEVICE_OPTIONS: Record<EngineSettings["device"], SessionOptions> = {
  cpu: {
    // Each program has its own threads, which must not spin while another program runs.
    extra: { session: { force_spinning_stop: "1", set_denormal_as_zero: "1" } },
  },
  webgpu: {
    executionProviders: [{ name: "webgpu", validationMode: "disabled", storageBufferCacheMode: "bucket" }],
    // An operator without a GPU kernel would otherwise run on the CPU, silently and many times slower.
    extra: { session: { disable_cpu_ep_fallback: "1" } },
  },
};

/** Compiles graphs with ONNX Runtime. This is the only file that loads it. */
export class OnnxRuntime {
  private readonly ort = loadOnnxRuntime();

  constructor(private readonly settings: Pick<EngineSettings, "device" | "threads">) {}

  async compile(outputs: readonly OnnxValue[]): Promise<CompiledGraph> {
    // On the CPU, weights are graph inputs so that programs share them. A GPU would upload inputs on every run.
    const onGpu = this.settings.device === "webgpu";
    const { bytes, sources, externalData, outputNames } = toOnnx(onGpu ? lowerForWebGpu(outputs) : outputs, { onGpu });
    const session = await this.createSession(bytes, externalData);

    const weights: Record<string, Ort.Tensor> = {};
    for (const [node, name] of sources) if ("array" in node) weights[name] = this.tensor(node.array);

    return {
      run: async (feeds) => {
        const named = { ...weights };
        const fed = new Map(Array.from(feeds, ([{ node }, array]) => [node, array]));
        for (const [node, name] of sources) {
          const derived = node.kind === "input" && node.derived;
          const array = derived ? derived.compute(fed.get(derived.from)!) : fed.get(node);
          if (array) named[name] = this.tensor(array);
        }
        const results = await session.run(named);
        return outputNames.map((name) => ({ data: results[name]!.data as Float32Array, dims: results[name]!.dims }));
      },
      release: () => session.release(),
    };
  }

  private tensor(array: NumericArray): Ort.Tensor {
    return new this.ort.Tensor(dtypeOfArray(array), array.data, array.dims);
  }

  private async createSession(
    bytes: Uint8Array,
    externalData: SessionOptions["externalData"],
  ): Promise<Ort.InferenceSession> {
    const { device, threads = 0 } = this.settings;
    const options = { ...COMMON_OPTIONS, ...DEVICE_OPTIONS[device], intraOpNumThreads: threads, externalData };
    try {
      return await this.ort.InferenceSession.create(bytes, options);
    } catch (cause) {
      if (device === "cpu" || !/adapter|vulkan|dawn/i.test(messageOf(cause))) throw cause;
      const message =
        'engine.device is "webgpu", but no GPU that WebGPU can use was found. Install its driver (on Linux, with ' +
        'the Vulkan loader, libvulkan1), or set engine.device to "cpu".';
      throw new TunesmithError("invalid_config", message, { cause });
    }
  }
}

export function loadOnnxRuntime(): typeof Ort {
  // ONNX Runtime uploads telemetry unless this variable is set before it loads.
  process.env.ORT_DISABLE_TELEMETRY = "1";
  try {
    return createRequire(import.meta.url)("onnxruntime-node");
  } catch (cause) {
    throw new TunesmithError(
      "unsupported_model",
      `The embedded engine cannot start on ${process.platform} ${process.arch}: ${messageOf(cause).split("\n")[0]}. ` +
        "ONNX Runtime has builds for Linux, Windows and Apple silicon, but none for Intel Macs. Use the Docker image there.",
      { cause },
    );
  }
}

type LoweringRule = (inputs: OnnxValue[], operation: OperatorNode) => OnnxValue[];

/** Rewrites of the operators whose WebGPU kernel is missing or wrong, using operators that work. */
const WEBGPU_REWRITES: Record<string, LoweringRule> = {
  "com.microsoft.FusedMatMul": ([a, b], { attributes: { transA, transB, alpha } }) => {
    const turned = (x: OnnxValue): OnnxValue => transpose(x, 0, 1, 3, 2);
    const product = onnx("MatMul", [transA ? turned(a!) : a!, transB ? turned(b!) : b!]);
    const { float: scale } = alpha as { float: number };
    return [scale === 1 ? product : times(product, scale)];
  },
  LogSoftmax: ([x]) => {
    const shifted = minus(x!, maxLast(x!));
    return [minus(shifted, onnx("Log", [sumLast(onnx("Exp", [shifted]))]))];
  },
  // The backward rule needs the inverse RMS as second output, which the CPU kernel returns and WebGPU's does not.
  SimplifiedLayerNormalization: ([x, gain], { type, attributes }) => {
    const { float: epsilon } = attributes.epsilon as { float: number };
    const rms = onnx("Sqrt", [plus(meanLast(times(x!, x!)), epsilon)]);
    return [onnx(type, [x!, gain!], attributes), onnx("Reciprocal", [rms])];
  },
};

/** Rebuilds a loop-free graph with only the operators that work on WebGPU. */
export function lowerForWebGpu(outputs: readonly OnnxValue[]): OnnxValue[] {
  const rebuilt = new Map<OnnxNode, OnnxValue[]>();
  const lowered = (value: OnnxValue): OnnxValue => rebuilt.get(value.node)?.[value.index] ?? value;
  for (const node of reachable(outputs)) {
    if (node.kind !== "operation") continue;
    const { type, attributes, outputCount } = node;
    const inputs = node.inputs.map(lowered);
    rebuilt.set(node, WEBGPU_REWRITES[type]?.(inputs, node) ?? onnxOutputs(outputCount, type, inputs, attributes));
  }
  return outputs.map(lowered);
}
