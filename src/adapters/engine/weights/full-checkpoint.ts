/**
 * A checkpoint of full fine-tuning is gigabytes, so its weights and moments are cut into parts of equal size. No message
 * between processes, write to the artifact store or entry of a backup is then larger than one part.
 */
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { TunesmithError } from "../../../domain/errors.ts";
import type { StoredWeights } from "../../../ports/backend.ts";
import { floats, sizeOf } from "../graph/tensor.ts";
import { checkFormat, FORMAT_VERSION } from "./checkpoint.ts";
import type { FullWeights, WeightLayout } from "./full-weights.ts";
import { Safetensors, writeSafetensors } from "./safetensors.ts";

export const OPTIMIZER_FOLDER = "optimizer";

/** The number of values in a part, which is 16 MB. */
const PART_SIZE = 2 ** 22;

const indexSchema = z.object({
  tunesmith_format: z.int(),
  /** Differs for every save, so that a loaded checkpoint is never mistaken for one that replaced it. */
  id: z.string(),
  step: z.int().min(0),
  part_size: z.int().positive(),
  /** The tensors, in the order in which they fill the parts. */
  tensors: z.array(z.object({ name: z.string(), dims: z.array(z.int().positive()) })),
});
export type CheckpointIndex = z.infer<typeof indexSchema>;

export type PartKind = "weights" | "exp_avg" | "exp_avg_sq";

/** One safetensors file. It holds the values of each tensor from `start` to `end`, flattened, under the tensor's name. */
export interface CheckpointPart {
  readonly file: string;
  readonly kind: PartKind;
  readonly slices: { readonly name: string; readonly start: number; readonly end: number }[];
}

export function newIndex({ tensors }: WeightLayout, step: number, partSize = PART_SIZE): CheckpointIndex {
  const shapes = Array.from(tensors, ([name, { dims }]) => ({ name, dims: [...dims] }));
  return { tunesmith_format: FORMAT_VERSION, id: randomUUID(), step, part_size: partSize, tensors: shapes };
}

export function parseIndex(bytes: Uint8Array): CheckpointIndex {
  const json = JSON.parse(new TextDecoder().decode(bytes));
  checkFormat(json.tunesmith_format);
  return indexSchema.parse(json);
}

/** Throws unless the checkpoint has exactly the model's weights. Their order may differ. */
export function checkFits({ tensors }: CheckpointIndex, layout: WeightLayout): void {
  const saved = new Map(tensors.map(({ name, dims }) => [name, dims]));
  const misfit = [...saved.keys(), ...layout.tensors.keys()].find(
    (name) => `${saved.get(name)}` !== `${layout.tensors.get(name)?.dims}`,
  );
  if (!misfit) return;
  throw new TunesmithError(
    "unsupported_model",
    `The checkpoint does not fit its base model: they differ in ${misfit}.`,
  );
}

export function partsOf(
  { tensors, part_size }: CheckpointIndex,
  { optimizer }: { optimizer: boolean },
): CheckpointPart[] {
  const parts: CheckpointPart["slices"][] = [];
  let position = 0;
  for (const { name, dims } of tensors) {
    for (let start = 0; start < sizeOf(dims); ) {
      if (position % part_size === 0) parts.push([]);
      const end = Math.min(sizeOf(dims), start + part_size - (position % part_size));
      parts.at(-1)!.push({ name, start, end });
      position += end - start;
      start = end;
    }
  }
  const kinds: PartKind[] = optimizer ? ["weights", "exp_avg", "exp_avg_sq"] : ["weights"];
  return kinds.flatMap((kind) => {
    const prefix = kind === "weights" ? kind : `${OPTIMIZER_FOLDER}/${kind}`;
    return parts.map((slices, i) => ({
      file: `${prefix}-${String(i + 1).padStart(5, "0")}.safetensors`,
      kind,
      slices,
    }));
  });
}

/** `flat` is the array that the part is of: the weights, or one of the moments. */
export function writePart({ slices }: CheckpointPart, weights: FullWeights, flat: Float32Array): Uint8Array {
  return writeSafetensors(
    slices.map(({ name, start, end }) => [name, floats(weights.view(name, flat).data.subarray(start, end))] as const),
  );
}

export function readPart(part: CheckpointPart, bytes: Uint8Array, weights: FullWeights, flat: Float32Array): void {
  const file = Safetensors.ofBytes(part.file, bytes);
  for (const { name, start, end } of part.slices) {
    file.read(name, [end - start], weights.view(name, flat).data.subarray(start, end));
  }
}

/** Reads a checkpoint's weights with one part in memory. Reading them in order reads each part once. */
export function storedWeights(index: CheckpointIndex, readFile: (file: string) => Promise<Uint8Array>): StoredWeights {
  const parts = partsOf(index, { optimizer: false });
  let last: { part: CheckpointPart; file: Safetensors } | undefined;
  return {
    tensors: index.tensors,
    async *read(name) {
      for (const part of parts) {
        const slice = part.slices.find((each) => each.name === name);
        if (!slice) continue;
        if (last?.part !== part) last = { part, file: Safetensors.ofBytes(part.file, await readFile(part.file)) };
        yield last.file.read(name, [slice.end - slice.start]).data;
      }
    },
  };
}
