import type { NamedTensors } from "../domain/analysis/ops/operation.ts";

/** Converts between named tensors and the bytes of a safetensors file. */
export interface TensorFiles {
  encode(tensors: NamedTensors): Uint8Array;
  /** Converts half-precision tensors to float32. `label` names the file in the error if the file is damaged. */
  decode(bytes: Uint8Array, label: string): NamedTensors;
}
