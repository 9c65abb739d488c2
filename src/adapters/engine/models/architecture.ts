import type { OnnxValue, Tensor } from "../graph/tensor.ts";
import type { DeltaInputs, DeltaShape } from "../layers/delta-rule.ts";
import type { NormParameters } from "../layers/norms.ts";
import type { PositionEncodingInputs, Rotary } from "../layers/positions.ts";

/** One layer's attention. */
export interface AttentionShape {
  readonly heads: number;
  readonly kvHeads: number;
  readonly headWidth: number;
  /** The sliding window in tokens, including the query. It is Infinity for full attention. */
  readonly window: number;
  /** What the products of queries and keys are multiplied by. */
  readonly scale: number;
  /** The rotary embedding of queries and keys, if the layer has one. */
  readonly rotary?: Rotary;
  /** The earlier layer whose keys and values this layer attends to, if it has none of its own. */
  readonly keysFrom?: number;
}

export interface ModelShape {
  readonly layers: number;
  readonly width: number;
  /** The attention of each layer, or undefined for a layer that has none. */
  readonly attention: readonly (AttentionShape | undefined)[];
  readonly vocabulary: number;
  readonly contextLength: number;
  /** The number of layers that use a convolution instead of attention. `convReach` is how far back they read. */
  readonly convLayers: number;
  readonly convReach: number;
  readonly convWidth: number;
  /** The gated delta rule that follows each convolution, in a model that has one. */
  readonly delta?: DeltaShape;
}

/** A group of linear modules that read the same input, and so run as one matrix multiplication. */
export interface Projection {
  /** Which of the LoRA settings gives it an adapter. An `embedding` never has one. */
  readonly role: "attention" | "mlp" | "unembed" | "embedding";
  readonly inputWidth: number;
  /** The modules, under their names in transformers, which are also the names of their adapters. */
  readonly modules: readonly { readonly name: string; readonly width: number }[];
  readonly bias?: boolean;
  /** True if the weight is stored as [in, out], as in GPT-2. */
  readonly transposed?: boolean;
  /** The name of the embedding weight that this projection shares, in a model with tied embeddings. */
  readonly tiedTo?: string;
  /** If set, an output y becomes softCap * tanh(y / softCap), after any adapter. */
  readonly softCap?: number;
}

/** The operations that model definitions use. Training, prefill and decoding each supply their own attention. */
export interface ForwardPass {
  readonly tokens: OnnxValue;
  readonly positions: PositionEncodingInputs;
  /** Returns a weight that is no projection's. Whatever uses it needs a backward rule for it, as it may be trained. */
  weight(name: string, ...dims: number[]): Tensor;
  /** Returns a stored constant, which is never trained. PyTorch calls it a buffer. */
  buffer(name: string, ...dims: number[]): OnnxValue;
  /** Returns the rows of an embedding table [rows, width] at `index`, which is `tokens` or `positions.index`. */
  lookup(name: string, rows: number, width: number, index: OnnxValue): Tensor;
  /** Applies a projection and its adapter, and returns one output for each module. */
  project(x: Tensor, projection: Projection): Tensor[];
  /** Normalizes the residual stream. `name` is the prefix of the hooks inside the norm. */
  norm(name: string, x: Tensor, norm: NormParameters): Tensor;
  /** A layer with `keysFrom` passes the k and v of that layer. */
  attend(q: Tensor, k: Tensor, v: Tensor, layer: number): Tensor;
  /** Applies attention's output projection, which sums over the heads. */
  mergeHeads(z: Tensor, projection: Projection, layer: number): Tensor;
  /** Returns x [tokens, convWidth] shifted back by 1 to `convReach` tokens, with zeros before a sequence's start. */
  earlier(x: Tensor): Tensor[];
  /** Runs the gated delta rule along each sequence, and returns z [tokens, heads * valueWidth]. */
  deltaRule(inputs: DeltaInputs<Tensor>): Tensor;
  /** Marks an activation that can be read or replaced, under its TransformerLens hook name. */
  hook(name: string, x: Tensor): Tensor;
}

/** Activations that later blocks read beside the residual stream, under names that the definition chooses. */
export type SharedActivations = Map<string, Tensor>;

/** A model definition, shared by training, sampling and inspection. The residual stream `x` is [tokens, width]. */
export interface Architecture {
  readonly shape: ModelShape;
  /** The projections inside the blocks, which excludes the output layer. */
  readonly projections: readonly Projection[];
  readonly unembed: Projection;
  /** True if config.json says that the weights are stored in bfloat16 or float16. */
  readonly isStoredIn16Bits?: boolean;
  /** The padding token. As in transformers, looking it up gives its row of an embedding table no gradient. */
  readonly paddingToken?: number;
  embed(pass: ForwardPass, shared: SharedActivations): Tensor;
  block(pass: ForwardPass, x: Tensor, layer: number, shared: SharedActivations): Tensor;
  finalNorm(pass: ForwardPass, x: Tensor): Tensor;
}

export function outputWidth({ modules }: Projection): number {
  return modules.reduce((sum, { width }) => sum + width, 0);
}

/** Returns a version of `pass.hook` that prefixes hook names with `blocks.LAYER.`. */
export function hooksOf(pass: ForwardPass, layer: number): (name: string, x: Tensor | undefined) => Tensor {
  return (name, x) => pass.hook(`blocks.${layer}.${name}`, x!);
}

/**
 * Runs the embedding and all blocks, and returns the residual stream. `run` can wrap each block whose only output is the
 * stream. It is also given the shared activations, which the block may read.
 */
export function runBlocks(
  architecture: Architecture,
  pass: ForwardPass,
  run = (block: (x: Tensor) => Tensor, x: Tensor, _shared: readonly Tensor[]): Tensor => block(x),
): Tensor {
  const { layers, attention } = architecture.shape;
  const shared: SharedActivations = new Map();
  let stream = architecture.embed(pass, shared);
  for (let layer = 0; layer < layers; layer++) {
    const block = (x: Tensor): Tensor => architecture.block(pass, x, layer, shared);
    const sharesKeys = attention.some((later) => later?.keysFrom === layer);
    stream = sharesKeys ? block(stream) : run(block, stream, [...shared.values()]);
  }
  return stream;
}
