import type { Steering } from "../../../domain/models/steering.ts";
import { fillUniform } from "../../../domain/random.ts";
import type { LoraSettings } from "../../../ports/backend.ts";
import { addUp, down, split } from "../graph/ops.ts";
import type { Feeds } from "../graph/runtime.ts";
import { type Floats, floats, input, sizeOf, type Tensor } from "../graph/tensor.ts";
import type { Architecture, Projection } from "../models/architecture.ts";

export interface LoraConfig {
  readonly rank: number;
  readonly alpha: number;
  readonly roles: readonly Projection["role"][];
}

/** The base model itself. */
export const NO_LORA: LoraConfig = { rank: 1, alpha: 1, roles: [] };

export function loraConfigOf({ rank, alpha, trainAttention, trainMlp, trainUnembed }: LoraSettings): LoraConfig {
  const trained = { attention: trainAttention, mlp: trainMlp, unembed: trainUnembed };
  return { rank, alpha, roles: (["attention", "mlp", "unembed"] as const).filter((role) => trained[role]) };
}

/** PEFT's name for one of a module's two matrices. */
export function factorName(module: string, factor: "A" | "B"): string {
  return `base_model.model.${module}.lora_${factor}.weight`;
}

/** By module name, where its A and its B lie in an adapter's flat array. */
export type Layout = ReadonlyMap<string, readonly (readonly [start: number, end: number])[]>;

/** A trainable matrix: a graph input, and its place in an adapter's one flat array. */
interface Parameter {
  readonly tensor: Tensor;
  readonly dims: readonly [number, number];
  readonly offset: number;
}

type Matrix = Omit<Parameter, "tensor">;

/** The weights of one adapter. Being flat, they, their gradient and the optimizer's moments all line up. */
export interface Adapter {
  readonly lora: Lora;
  readonly values: Float32Array;
  /** Only a sampler's adapter has any. */
  readonly steering?: Steering;
}

/** Where low-rank updates attach to a model: y = W x + (alpha / rank) * B A x. Holds no weights. */
export class Lora {
  private readonly parameters: Parameter[] = [];
  /** The modules of a projection read one input, so their A matrices are stacked to run as one product. */
  private readonly attached = new Map<Projection, { a: Parameter; bs: Parameter[] }>();

  constructor(
    architecture: Architecture,
    readonly config: LoraConfig,
  ) {
    for (const projection of [...architecture.projections, architecture.unembed]) {
      if (!config.roles.includes(projection.role)) continue;
      this.attached.set(projection, {
        a: this.allocate(projection.modules.length * config.rank, projection.inputWidth),
        bs: projection.modules.map(({ width }) => this.allocate(width, config.rank)),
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

  get layout(): Layout {
    const span = ({ offset, dims }: Matrix): [number, number] => [offset, offset + sizeOf(dims)];
    return new Map([...this.modules()].map(({ name, a, b }) => [name, [span(a), span(b)]]));
  }

  /** In the order of the flat array, in which the output layer's come last. */
  tensorsOf(projections: readonly Projection[]): Tensor[] {
    return projections.flatMap((projection) => {
      const attached = this.attached.get(projection);
      return attached ? [attached.a, ...attached.bs].map(({ tensor }) => tensor) : [];
    });
  }

  /** Adds the updates to `outputs`, which the frozen modules made from `x`. */
  apply(projection: Projection, x: Tensor, outputs: Tensor[]): Tensor[] {
    const attached = this.attached.get(projection);
    if (!attached) return outputs;
    const { rank, alpha } = this.config;
    const lows = split(down(x, attached.a.tensor), Array(outputs.length).fill(rank));
    return outputs.map((y, i) => addUp(y, lows[i]!, attached.bs[i]!.tensor, alpha / rank));
  }

  /** As PEFT starts: A uniform within 1 / sqrt(inputs), and B zero, so that the model is unchanged. */
  initialValues(seed: number): Float32Array {
    const values = new Float32Array(this.size);
    for (const { a } of this.attached.values()) fillUniform(view(values, a).data, a.dims[1] ** -0.5, [seed, a.offset]);
    return values;
  }

  feed(values: Float32Array): Feeds {
    return this.parameters.map((parameter) => [parameter.tensor, view(values, parameter)]);
  }

  /** Views of a flat array, under PEFT's tensor names. */
  *named(values: Float32Array): Iterable<[string, Floats]> {
    for (const { name, a, b } of this.modules()) {
      yield [factorName(name, "A"), view(values, a)];
      yield [factorName(name, "B"), view(values, b)];
    }
  }

  private *modules(): Iterable<{ name: string; a: Matrix; b: Matrix }> {
    for (const [{ modules, inputWidth }, { a, bs }] of this.attached) {
      const dims = [this.config.rank, inputWidth] as const;
      for (const [i, { name }] of modules.entries()) {
        yield { name, a: { dims, offset: a.offset + i * sizeOf(dims) }, b: bs[i]! };
      }
    }
  }

  private allocate(rows: number, columns: number): Parameter {
    const parameter: Parameter = { tensor: input(), dims: [rows, columns], offset: this.size };
    this.parameters.push(parameter);
    return parameter;
  }
}

function view(values: Float32Array, { dims, offset }: Matrix): Floats {
  return floats(values.subarray(offset, offset + sizeOf(dims)), dims);
}
