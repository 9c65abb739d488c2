import { getOrCreate } from "../../domain/collections.ts";
import { TunesmithError } from "../../domain/errors.ts";
import type { EngineSettings } from "../../domain/models/engine-settings.ts";
import { split } from "./graph/ops.ts";
import { type CompiledGraph, OnnxRuntime } from "./graph/runtime.ts";
import { scan, scanOneSlice } from "./graph/scan.ts";
import { derivedInput, differentiable, input, type OnnxValue, stopGradient, type Tensor } from "./graph/tensor.ts";
import { softCapped } from "./layers/activations.ts";
import { type Attention, DenseAttention } from "./layers/attention.ts";
import { fusedNorm } from "./layers/norms.ts";
import { PositionEncodingInputs } from "./layers/positions.ts";
import { TiledAttention } from "./layers/tiled-attention.ts";
import { logitRows, precisionFor, prepackedCopies } from "./memory.ts";
import type { Architecture, ForwardPass, Projection } from "./models/architecture.ts";
import { BaseWeights } from "./weights/base-weights.ts";
import type { FrozenMatrix } from "./weights/frozen-matrix.ts";
import type { FullWeights, ModelWeights } from "./weights/full-weights.ts";
import { type LoraConfig, LoraLayers } from "./weights/lora.ts";
import type { LoraDropout } from "./weights/lora-dropout.ts";
import type { ModuleProducts } from "./weights/prepacked.ts";

/** The graph-building choices that differ between the CPU and WebGPU. */
interface DeviceProfile {
  attention(): Attention;
  /** The loop that runs the output layer in chunks of at most `logitRows` positions. */
  readonly scan: typeof scan;
  logitRows(vocabulary: number): number;
  /** Whether decoding uses the matrix multiplication that is faster for inputs with few rows. */
  readonly narrowDecoding: boolean;
}

const DEVICES: Record<EngineSettings["device"], DeviceProfile> = {
  cpu: {
    attention: () => new TiledAttention(),
    scan,
    logitRows,
    narrowDecoding: true,
  },
  // WebGPU has no kernel for loops.
  webgpu: {
    attention: () => new DenseAttention(),
    scan: scanOneSlice,
    logitRows: () => Number.MAX_SAFE_INTEGER,
    narrowDecoding: false,
  },
};

/** The uses of a model's own weights, with backward rules that reach the weights. */
export interface TrainedWeights extends Pick<ForwardPass, "weight" | "lookup"> {
  /** Returns the outputs of all a projection's modules, side by side. */
  product(x: Tensor, projection: Projection): Tensor;
}

interface PassChoices {
  readonly fewRows?: boolean;
  /** Replaces the frozen products, in a pass that has no gradient. */
  readonly products?: ModuleProducts;
  readonly dropout?: LoraDropout;
  readonly trained?: TrainedWeights;
  /** Gives the products of a frozen weight, in place of those of the model's precision. */
  readonly matrixOf?: (projection: Projection) => FrozenMatrix;
}

/** Throws `unsupported_model` if the model needs a loop that the device cannot run. */
export function refuseIfDeviceCannotRun({ shape }: Architecture, name: string, { device }: EngineSettings): void {
  if (device !== "webgpu" || !shape.delta) return;
  const message = `The embedded engine cannot run ${name} on a GPU, because its gated delta net needs loops, which WebGPU lacks. Set engine.device to "cpu".`;
  throw new TunesmithError("unsupported_model", message);
}

/** Builds and compiles one of a model's programs, such as decoding, for all adapters with the same LoRA config. */
export type ProgramFactory<Program> = (model: ResidentModel, lora: LoraLayers) => Promise<Program>;

/** A base model in memory, with the programs compiled for it. All its trainers and samplers share both. */
export class ResidentModel {
  private readonly loras = new Map<string, LoraLayers>();
  private readonly built = new Map<LoraLayers, Map<ProgramFactory<unknown>, Promise<unknown>>>();
  private readonly programs: CompiledGraph[] = [];
  readonly device: DeviceProfile;
  readonly weights: ModelWeights;
  /** The runtime. A caller that compiles with it directly must release the program itself. */
  readonly runtime: OnnxRuntime;
  /** The prepacked copies of the weights that there is room for, and that shared and merged programs hold. */
  readonly prepacked: { readonly room: number; shared: number; merged: number };

  /** `source` is the folder to read the weights from, or the weights themselves. */
  constructor(
    readonly architecture: Architecture,
    source: string | FullWeights,
    settings: EngineSettings,
  ) {
    refuseIfDeviceCannotRun(architecture, "this model", settings);
    this.device = DEVICES[settings.device];
    this.weights = typeof source === "string" ? new BaseWeights(source, precisionFor(architecture, settings)) : source;
    this.runtime = new OnnxRuntime(settings);
    const room = typeof source === "string" ? prepackedCopies(architecture, settings) : 0;
    this.prepacked = { room, shared: 0, merged: 0 };
  }

  lora(config: LoraConfig): LoraLayers {
    const key = [config.rank, config.alpha, ...config.roles.toSorted(), ...(config.modules ?? [])].join();
    return getOrCreate(this.loras, key, () => new LoraLayers(this.architecture, config));
  }

  /** Returns the program that `factory` builds for this LoRA config, compiling it on first use. */
  program<Program>(factory: ProgramFactory<Program>, lora: LoraLayers): Promise<Program> {
    const built = getOrCreate(this.built, lora, () => new Map());
    return getOrCreate(built, factory, () => {
      const program = factory(this, lora);
      program.catch(() => built.delete(factory));
      return program;
    }) as Promise<Program>;
  }

  pass(
    lora: LoraLayers,
    acrossTokens: Pick<ForwardPass, "attend" | "earlier" | "deltaRule">,
    { fewRows = false, products, dropout, trained, matrixOf }: PassChoices = {},
  ): ForwardPass {
    const frozenProduct: TrainedWeights["product"] = (x, projection) => {
      const matrix = matrixOf?.(projection) ?? this.weights.matrix(projection);
      const product = matrix.forward(x, this.weights.bias(projection), fewRows);
      return differentiable(product, [x], (dy) => [matrix.backward(dy)]);
    };
    const frozenWeight: ForwardPass["weight"] = (name, ...dims) => stopGradient(this.weights.get(name, dims));
    const frozenLookup: ForwardPass["lookup"] = (name, rows, width, index) =>
      derivedInput(index, ({ data }) => this.weights.rows(name, [rows, width], Array.from(data, Number)));
    const project: ForwardPass["project"] = (x, projection) => {
      const widths = projection.modules.map(({ width }) => width);
      const frozen = products?.(x, projection) ?? split((trained?.product ?? frozenProduct)(x, projection), widths);
      const outputs = lora.apply(projection, x, frozen, dropout);
      const { softCap } = projection;
      return softCap ? outputs.map((y) => softCapped(y, softCap)) : outputs;
    };
    return {
      tokens: input("int64"),
      positions: new PositionEncodingInputs(),
      weight: trained?.weight ?? frozenWeight,
      buffer: frozenWeight,
      lookup: trained?.lookup ?? frozenLookup,
      project,
      norm: (_name, x, norm) => fusedNorm(x, norm),
      mergeHeads: (z, projection) => project(z, projection)[0]!,
      ...acrossTokens,
      hook: (_name, x) => x,
    };
  }

  async compile(outputs: readonly OnnxValue[]): Promise<CompiledGraph> {
    const program = await this.runtime.compile(outputs);
    this.programs.push(program);
    return program;
  }

  /** Validates token ids up front, because an invalid id would fail inside a kernel and fail the whole batch. */
  checkTokens(label: string, tokens: readonly number[]): void {
    const { vocabulary, contextLength } = this.architecture.shape;
    const stray = tokens.find((token) => !Number.isInteger(token) || token < 0 || token >= vocabulary);
    const fault =
      (tokens.length === 0 && "is empty") ||
      (tokens.length > contextLength && `has ${tokens.length} tokens, and the model reads at most ${contextLength}`) ||
      (stray !== undefined && `holds the token ${stray}, and the model's ids run from 0 to ${vocabulary - 1}`);
    if (fault) throw new TunesmithError("invalid_request", `${label} ${fault}.`);
  }

  /** The number of LoRA configs in use. Each has its own programs, which hold the memory of their largest pass. */
  get loraConfigCount(): number {
    return this.loras.size;
  }

  /** Frees the programs, which must not be in use. They are compiled again when next needed. */
  async release(): Promise<void> {
    this.loras.clear();
    this.built.clear();
    this.prepacked.shared = 0;
    await Promise.all(this.programs.splice(0).map((program) => program.release()));
  }
}
