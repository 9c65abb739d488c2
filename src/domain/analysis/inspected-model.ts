import type { Tokens } from "../chat/tokens.ts";
import type { AdaptedModule, ModelStructure } from "./model-structure.ts";
import type { Matrix, NdArray } from "./nd-array.ts";

/** A model with fixed weights whose activations can be read, edited and differentiated. Calls run one at a time. */
export interface InspectedModel {
  readonly structure: ModelStructure;
  /**
   * Returns one trace for each request. A program is compiled and cached for the set of hooks that a call reads, edits
   * and differentiates. Values, positions and heads are inputs of that program, so a sweep over them compiles once.
   */
  run(requests: readonly TraceRequest[], signal?: AbortSignal): Promise<ActivationTrace[]>;
  /** Turns residuals [rows, width] into logits [rows, vocabulary], through the final norm unless `normalize` is false. */
  unembed(residuals: Matrix, options?: { readonly normalize?: boolean }, signal?: AbortSignal): Promise<Matrix>;
  /**
   * Returns these tokens' output-layer rows times the final norm's gain, [tokens, width], and what its bias adds. They
   * give the logits before any `logitCap`.
   */
  logitDirections(tokens: readonly number[]): Promise<{ directions: Matrix; biases: NdArray }>;
  /** Lists what the adapter adds to each frozen weight. It is empty for a base model, and absent for a full fine-tune. */
  adaptedModules(): Promise<AdaptedModule[] | undefined>;
  /** Computes a bᵀ for `a` [m, width] and `b` [n, width] in the engine, so that the caller's thread is not blocked. */
  multiply(a: Matrix, b: Matrix, signal?: AbortSignal): Promise<Matrix>;
}

/** What to read, edit and differentiate in a pass over one text. Hooks follow TransformerLens, with no batch axis. */
export interface TraceRequest {
  readonly tokens: Tokens;
  readonly read?: readonly string[];
  readonly edits?: readonly ActivationEdit[];
  /** The logits to return. Negative positions count from the end, and `tokens` defaults to the whole vocabulary. */
  readonly logits?: { readonly positions: readonly number[]; readonly tokens?: Tokens };
  readonly backward?: GradientRequest;
}

/** A change to one hook's activation. A hook that is also read gives its value after the edits. */
export type ActivationEdit = {
  readonly hook: string;
  /** The positions to edit, all by default. For attention scores and patterns these are query positions. */
  readonly positions?: readonly number[];
  /** The heads to edit, all by default. */
  readonly heads?: readonly number[];
} & (
  | { readonly type: "zero" }
  /** `values` has the hook's whole shape, and only the chosen positions and heads are taken from it. */
  | { readonly type: "replace"; readonly values: NdArray }
  /** `values` has the hook's whole shape, or the shape of one position. */
  | { readonly type: "add"; readonly values: NdArray }
  | { readonly type: "project_out"; readonly direction: NdArray }
);

/** Asks for the gradients of one scalar: the sum of each seed's dot product with its hook's activation. */
export interface GradientRequest {
  /** The seed at each hook, in that hook's shape. For a logit, seed its direction at `ln_final.hook_normalized`. */
  readonly seeds: Readonly<Record<string, NdArray>>;
  readonly of: readonly string[];
  /** Hooks that receive a gradient but pass none on. Freezing patterns and norm scales makes the model linear. */
  readonly frozen?: readonly string[];
}

export interface ActivationTrace {
  readonly activations: Readonly<Record<string, NdArray>>;
  /** The requested logits, as [positions, tokens]. */
  readonly logits?: Matrix;
  readonly gradients: Readonly<Record<string, NdArray>>;
}
