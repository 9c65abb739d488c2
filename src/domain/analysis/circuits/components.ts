import { z } from "zod";
import { range } from "../../collections.ts";
import { invalidSpec } from "../../validation.ts";
import { blockHook, type ModelStructure } from "../model-structure.ts";

/** An attention head, MLP or convolution: a part of a block that writes to the residual stream. */
export interface ModelComponent {
  readonly name: string;
  readonly layer: number;
  /** The component's name without its layer: `H9`, `MLP`, `CONV` or `DELTA`. */
  readonly part: string;
  /** The hook at which the component's output can be read and edited. */
  readonly hook: string;
  readonly head?: number;
}

/** A component name such as L9H10. The papers' notation 9.10 is avoided, as YAML would read it as 9.1. */
export const componentNameSchema = z
  .string({ error: "expected a name such as L9H10 (layer 9, head 10) or L0MLP." })
  .regex(/^L\d+(H\d+|MLP|CONV|DELTA)$/, "expected a name such as L9H10 (layer 9, head 10) or L0MLP.");

/** Lists a model's components in forward order. A layer without attention has a convolution or a delta net. */
export function componentsOf({ layers, heads, hooks }: ModelStructure): ModelComponent[] {
  return range(layers).flatMap((layer) => {
    const component = (part: string, hook: string): ModelComponent => ({
      name: `L${layer}${part}`,
      layer,
      part,
      hook: blockHook(layer, hook),
    });
    const mixers =
      blockHook(layer, "attn.hook_z") in hooks
        ? range(heads).map((head) => ({ ...component(`H${head}`, "attn.hook_z"), head }))
        : [component(blockHook(layer, "linear_attn.hook_beta") in hooks ? "DELTA" : "CONV", "hook_attn_out")];
    return [...mixers, component("MLP", "hook_mlp_out")];
  });
}

export function componentsOfKind(structure: ModelStructure, kind: "heads" | "mlps"): ModelComponent[] {
  return componentsOf(structure).filter(({ head, part }) => (kind === "heads" ? head !== undefined : part === "MLP"));
}

export function componentsNamed(structure: ModelStructure, names: readonly string[]): ModelComponent[] {
  const all = componentsOf(structure);
  return [...new Set(names)].map((name) => {
    const found = all.find((component) => component.name === name);
    if (found) return found;
    const sizes = `${structure.layers} layers and ${structure.heads} heads in each attention layer`;
    throw invalidSpec(`The model has no ${name}. It has ${sizes}, counted from 0.`);
  });
}

export function hooksAt(places: readonly { readonly hook: string }[]): string[] {
  return [...new Set(places.map(({ hook }) => hook))];
}
