import { range } from "../../../domain/collections.ts";
import type { PeftAdapter } from "../../../domain/models/peft-adapter.ts";
import { cannotLoadAdapter } from "../../../domain/models/peft-config.ts";
import { readArchitecture } from "../models/read-architecture.ts";
import { BaseWeights } from "./base-weights.ts";
import { adapterFiles, type CheckpointFiles } from "./checkpoint.ts";
import { factorName, LoraLayers } from "./lora.ts";
import { type PeftLayout, readPeftLayout } from "./peft-modules.ts";

/** The rows of an embedding table that are compared at a time. */
const ROWS = 1024;

export interface PeftFolders {
  readonly adapter: PeftAdapter;
  readonly adapterFolder: string;
  readonly baseFolder: string;
}

/**
 * Converts an adapter that PEFT saved into a checkpoint that computes the same, with one rank and one scale. A module
 * of a lower rank is padded with zeros, which get no gradient, and a module's own scale is multiplied into its B.
 */
export function convertPeftAdapter({
  adapter: { source, base },
  adapterFolder,
  baseFolder,
}: PeftFolders): CheckpointFiles {
  const architecture = readArchitecture(baseFolder, base.source);
  const layout = readPeftLayout(adapterFolder, source, architecture);
  refuseChangesToBase(layout, baseFolder, source);

  const lora = new LoraLayers(architecture, layout.lora);
  const values = new Float32Array(lora.size);
  const factors = new Map(lora.named(values));
  const { file } = layout;
  const { rank: widest, alpha } = layout.lora;
  for (const { name, stored, rank, scale } of layout.modules) {
    const [a, b] = [factors.get(factorName(name, "A"))!, factors.get(factorName(name, "B"))!];
    file.readPart(factorName(stored, "A"), 0, a.data.subarray(0, rank * a.dims[1]!));
    const saved = file.read(factorName(stored, "B"), [b.dims[0]!, rank]).data;
    const ratio = scale / (alpha / widest);
    for (let i = 0; i < saved.length; i++) b.data[Math.floor(i / rank) * widest + (i % rank)] = ratio * saved[i]!;
    if (![a, b].every(({ data }) => data.every(Number.isFinite))) {
      throw cannotLoadAdapter(source, `its ${stored} holds NaN or infinity`, "Use an earlier checkpoint of it.");
    }
  }
  return adapterFiles(base, { lora, values });
}

/** Throws if the adapter changes anything but the language model's linear modules. */
function refuseChangesToBase({ file, baseCopies, towerFactors }: PeftLayout, baseFolder: string, source: string): void {
  // PEFT matches modules by suffix, so training on text often leaves a tower with adapters whose B is still zero.
  const trained = towerFactors.find((name) => file.read(name, file.layout(name).dims).data.some(Boolean));
  if (trained) throw cannotLoadAdapter(source, `it also adapts a vision or audio tower (${trained})`);

  for (const { tensor, weight } of baseCopies) {
    const base = new BaseWeights(baseFolder, "fp32");
    const { dtype, dims } = file.layout(tensor);
    const [count, width] = dims as [number, number];
    // The copy has the type that the model was trained in, so it may be rounded by half of that type's last place.
    const rounding = dtype === "BF16" ? 2 ** -8 : dtype === "F16" ? 2 ** -11 : 0;
    const subnormal = dtype === "F16" ? 2 ** -25 : 0;
    for (let start = 0; start < count; start += ROWS) {
      const rows = range(Math.min(ROWS, count - start)).map((row) => start + row);
      const own = base.rows(weight, [count, width], rows).data;
      const saved = file.readPart(tensor, start * width, new Float32Array(own.length));
      for (let i = 0; i < own.length; i++) {
        if (Math.abs(saved[i]! - own[i]!) <= rounding * Math.abs(own[i]!) + subnormal) continue;
        throw cannotLoadAdapter(source, `its ${tensor} differs from the base model's weight, and would replace it`);
      }
    }
  }
}
