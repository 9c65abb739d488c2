import { isRemovalHook } from "../models/steering.ts";
import { invalidSpec } from "../validation.ts";
import type { ActivationEdit } from "./inspected-model.ts";
import type { ModelStructure } from "./model-structure.ts";
import type { NdArray } from "./nd-array.ts";
import type { EarlierResult } from "./ops/operation.ts";

export interface ResidualDirection {
  readonly hook: string;
  readonly vector: NdArray;
}

export type ResidualStreamSize = Pick<ModelStructure, "layers" | "width">;

/** Reads the direction from an earlier operation's result. Throws if its width or layer does not fit this model. */
export function directionIn(
  { summary, tensors: { direction: vector } }: Pick<EarlierResult, "summary" | "tensors">,
  { layers, width }: ResidualStreamSize,
): ResidualDirection {
  if (!vector) throw new Error("The operation lists a direction among its outputs, but saved none.");
  const hook = String(summary.hook);
  const misfit =
    (vector.data.length !== width && `a model of width ${vector.data.length}, and this one has width ${width}`) ||
    (Number(hook.split(".")[1]) >= layers && `${hook}, and this model has ${layers} blocks`);
  if (!misfit) return { hook, vector };
  throw invalidSpec(`The direction is from ${misfit}. Run concept_direction on this model.`);
}

export function addition({ hook, vector }: ResidualDirection, strength: number): ActivationEdit {
  return { type: "add", hook, values: { ...vector, data: vector.data.map((value) => strength * value) } };
}

export function removal({ vector }: ResidualDirection, { hooks }: ModelStructure): ActivationEdit[] {
  return Object.keys(hooks)
    .filter(isRemovalHook)
    .map((hook) => ({ type: "project_out", hook, direction: vector }));
}
