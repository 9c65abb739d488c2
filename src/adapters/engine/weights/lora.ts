import type { Steering } from "../../../domain/models/steering.ts";
import { fillUniform } from "../../../domain/random.ts";
import type { LoraSettings } from "../../../ports/backend.ts";
import { addLoraUp, loraDown, split } from "../graph/ops.ts";
import type { GraphInputs } from "../graph/runtime.ts";
import { type FloatArray, floats, input, sizeOf, type Tensor } from "../graph/tensor.ts";
import type { Architecture, Projection } from "../models/architecture.ts";
import type { LoraDropout } from "./lora-dropout.ts";

export interface LoraConfig {
  readonly rank: number;
  readonly alpha: number;
  readonly roles: readonly Projection["role"][];
  /** Set if only some of those roles' modules are adapted, as in many adapters that PEFT trained. */
  readonly modules?: ReadonlySet<string>;
}

/** A config that adapts no module, and so runs the base model. */
export const NO_LORA: LoraConfig = { rank: 1, alpha: 1, roles: [] };

export function loraConfigOf({ rank, alpha, trainAttention, trainMlp, trainUnembed }: LoraSettings): LoraConfig {
  const trained = { attention: trainAttention, mlp: trainMlp, unembed: trainUnembed };
  return { rank, alpha, roles: (["attention", "mlp", "unembed"] as const).filter((role) => trained[role]) };
}

/** Returns the config that adapts exactly the named modules. */
export function loraConfigFor(
  { projections, unembed }: Architecture,
  { rank, alpha }: Pick<LoraConfig, "rank" | "alpha">,
  modules: ReadonlySet<string>,
): LoraConfig {
  const all = [...projections, unembed].flatMap(({ role, modules }) => modules.map(({ name }) => ({ role, name })));
  const roles = [...new Set(all.filter(({ name }) => modules.has(name)).map(({ role }) => role))];
  const isSubset = all.some(({ role, name }) => roles.includes(role) && !modules.has(name));
  return { rank, alpha, roles, ...(isSubset && { modules }) };
}

/** Returns PEFT's tensor name for a module's A or B matrix. */
export function factorName(module: string, factor: "A" | "B"): string {
  return `base_model.model.${module}.lora_${factor}.weight`;
}

/** Maps each module's name to the ranges of its A and B matrices in an adapter's flat weight array. */
export type AdapterLayout = ReadonlyMap<string, readonly (readonly [start: number, end: number])[]>;

/** A trainable LoRA matrix: its graph input, and its position in the adapter's flat weight array. */
interface LoraParameter {
  readonly tensor: Tensor;
  readonly dims: readonly [number, number];
  readonly offset: number;
}

type LoraMatrixSlice = Omit<LoraParameter, "tensor">;

/** One adapter's weights as a flat array, which has the same layout as its gradient and Adam's moments. */
export interface LoraAdapter {
  readonly lora: LoraLayers;
  readonly values: Float32Array;
  /** The steering vector, which only an adapter used for sampling can have. */
  readonly steering?: Steering;
}

/** The LoRA layers of a model, y = W x + (alpha / rank) * B A x. The weights themselves are in `LoraAdapter`. */
export class LoraLayers {
  private readonly parameters: LoraParameter[] = [];
  /** The matrices of each adapted projection. Its modules share an input, so their As are stacked as one. */
  private readonly attached = new Map<
    Projection,
    { modules: Projection["modules"]; a: LoraParameter; bs: LoraParameter[] }
  >();

  constructor(
    readonly architecture: Architecture,
    readonly config: LoraConfig,
  ) {
    for (const projection of [...architecture.projections, architecture.unembed]) {
      const modules = projection.modules.filter(({ name }) => config.modules?.has(name) ?? true);
      if (!config.roles.includes(projection.role) || modules.length === 0) continue;
      this.attached.set(projection, {
        modules,
        a: this.allocate(modules.length * config.rank, projection.inputWidth),
        bs: modules.map(({ width }) => this.allocate(width, config.rank)),
      });
    }
  }

  get size(): number {
    const last = this.parameters.at(-1);
    return last ? last.offset + sizeOf(last.dims) : 0;
  }

  get projections(): Projection[] {
    return [...this.attached.keys()];
  }

  get layout(): AdapterLayout {
    const span = ({ offset, dims }: LoraMatrixSlice): [number, number] => [offset, offset + sizeOf(dims)];
    return new Map([...this.modules()].map(({ name, a, b }) => [name, [span(a), span(b)]]));
  }

  /** Returns these projections' LoRA inputs in the flat array's order, in which the output layer comes last. */
  tensorsOf(projections: readonly Projection[]): Tensor[] {
    return projections.flatMap((projection) => {
      const attached = this.attached.get(projection);
      return attached ? [attached.a, ...attached.bs].map(({ tensor }) => tensor) : [];
    });
  }

  /** Adds the LoRA updates to `outputs`, which the frozen modules computed from `x`. */
  apply(projection: Projection, x: Tensor, outputs: Tensor[], dropout?: LoraDropout): Tensor[] {
    const attached = this.attached.get(projection);
    if (!attached) return outputs;
    const { rank, alpha } = this.config;
    const { modules, a, bs } = attached;
    const ranks = modules.map(() => rank);
    const lows = dropout?.down(projection, x, a.tensor, ranks) ?? split(loraDown(x, a.tensor), ranks);
    return outputs.map((y, position) => {
      const i = modules.indexOf(projection.modules[position]!);
      return i < 0 ? y : addLoraUp(y, lows[i]!, bs[i]!.tensor, alpha / rank);
    });
  }

  /** Initializes as PEFT does: A uniform within 1 / sqrt(inputs) and B zero, so the model starts unchanged. */
  initialValues(seed: number): Float32Array {
    const values = new Float32Array(this.size);
    for (const { a } of this.attached.values()) fillUniform(view(values, a).data, a.dims[1] ** -0.5, [seed, a.offset]);
    return values;
  }

  feed(values: Float32Array): GraphInputs {
    return this.parameters.map((parameter) => [parameter.tensor, view(values, parameter)]);
  }

  /** Views of a flat array, under PEFT's tensor names. */
  *named(values: Float32Array): Iterable<[string, FloatArray]> {
    for (const { name, a, b } of this.modules()) {
      yield [factorName(name, "A"), view(values, a)];
      yield [factorName(name, "B"), view(values, b)];
    }
  }

  private *modules(): Iterable<{ name: string; a: LoraMatrixSlice; b: LoraMatrixSlice }> {
    for (const [{ inputWidth }, { modules, a, bs }] of this.attached) {
      const dims = [this.config.rank, inputWidth] as const;
      for (const [i, { name }] of modules.entries()) {
        yield { name, a: { dims, offset: a.offset + i * sizeOf(dims) }, b: bs[i]! };
      }
    }
  }

  private allocate(rows: number, columns: number): LoraParameter {
    const parameter: LoraParameter = { tensor: input(), dims: [rows, columns], offset: this.size };
    this.parameters.push(parameter);
    return parameter;
  }
}

function view(values: Float32Array, { dims, offset }: LoraMatrixSlice): FloatArray {
  return floats(values.subarray(offset, offset + sizeOf(dims)), dims);
}
