/** Tinker trains separate adapters for some modules that Qwen3.5 stores stacked by rows in one fused weight. */

import { floats } from "../graph/tensor.ts";
import { cannotExport, type ModuleUpdate } from "./parse-adapter.ts";

/** The LoRA updates that apply to one stored weight, in the order of that weight's rows. */
export interface WeightUpdate {
  /** The weight's name in a text-only model. */
  readonly name: string;
  readonly parts: readonly ModuleUpdate[];
}

const QKV = ["in_proj_q", "in_proj_k", "in_proj_v"];
export const FUSED_QKV = "in_proj_qkv";

/** Groups LoRA updates by the weight they change. With `fusedExperts`, two weights hold all of a layer's experts. */
export function groupByWeight(updates: readonly ModuleUpdate[], { fusedExperts = false } = {}): WeightUpdate[] {
  const groups = new Map<string, { count?: number; parts: ModuleUpdate[] }>();
  for (const update of updates) {
    const { name, position, count } = placeOf(update.module, fusedExperts);
    const group = groups.get(name) ?? { count, parts: [] };
    group.parts[position] = update;
    groups.set(name, group);
  }
  return Array.from(groups, ([name, { count, parts }]) => {
    if (Object.keys(parts).length === (count ?? parts.length)) return { name, parts };
    throw cannotExport(`the adapter changes only some of the modules that make up ${name}`);
  });
}

function placeOf(module: string, fusedExperts: boolean): { name: string; position: number; count?: number } {
  const [, parent, leaf = ""] = /^(.*)\.(\w+)$/.exec(module) ?? [];
  if (QKV.includes(leaf)) return { name: `${parent}.${FUSED_QKV}.weight`, position: QKV.indexOf(leaf), count: 3 };
  const [, experts, index, kind] = /^(.*\.experts)\.(\d+)\.(gate|up|down)_proj$/.exec(module) ?? [];
  if (!experts || !fusedExperts) return { name: `${module}.weight`, position: 0 };
  if (kind === "down") return { name: `${experts}.down_proj`, position: Number(index) };
  return { name: `${experts}.gate_up_proj`, position: 2 * Number(index) + (kind === "up" ? 1 : 0) };
}

/** Combines a fused weight's updates into one, by stacking the A matrices and placing the Bs block-diagonally. */
export function fuseUpdates({ name, parts }: WeightUpdate): ModuleUpdate {
  const [first, ...others] = parts as [ModuleUpdate, ...ModuleUpdate[]];
  if (others.length === 0) return first;
  const [rank, inputs] = first.a.dims;
  if (others.some(({ a }) => a.dims[1] !== inputs)) throw cannotExport(`the parts of ${name} differ in width`);
  const aDims = [parts.length * rank, inputs] as const;
  const bDims = [parts.reduce((rows, { b }) => rows + b.dims[0], 0), aDims[0]] as const;

  function stackedA(): Float32Array {
    const values = new Float32Array(aDims[0] * inputs);
    for (const [i, { a }] of parts.entries()) values.set(a.read().data, i * rank * inputs);
    return values;
  }

  function diagonalB(): Float32Array {
    const values = new Float32Array(bDims[0] * bDims[1]);
    let row = 0;
    for (const [i, { b }] of parts.entries()) {
      const { data } = b.read();
      for (let at = 0; at < data.length; at += rank)
        values.set(data.subarray(at, at + rank), row++ * bDims[1] + i * rank);
    }
    return values;
  }

  return {
    module: name.replace(/\.weight$/, ""),
    a: { dims: aDims, read: () => floats(stackedA(), aDims) },
    b: { dims: bDims, read: () => floats(diagonalB(), bDims) },
  };
}
