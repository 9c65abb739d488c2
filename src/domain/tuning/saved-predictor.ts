import { z } from "zod";
import type { NdArray } from "../analysis/nd-array.ts";
import { TunesmithError } from "../errors.ts";
import type { SavedPredictor } from "./predictor.ts";

export const ngramSettingsSchema = z.object({ characterSizes: z.array(z.int()).readonly(), maxCharacters: z.int() });
export const calibrationSchema = z.object({ slope: z.number(), offsetWeight: z.number(), noise: z.number() });

export function parseSavedConfig<Schema extends z.ZodType>(schema: Schema, saved: SavedPredictor): z.output<Schema> {
  const parsed = schema.safeParse(saved.config);
  if (parsed.success) return parsed.data;
  throw unreadable(`the key "${parsed.error.issues[0]?.path.join(".")}" of its config is missing or wrong`);
}

/** Returns the saved tensors, after checking that each of these is there and has this shape. */
export function checkShapes<Name extends string>(
  { tensors }: SavedPredictor,
  shapes: Record<Name, readonly number[]>,
): Record<Name, NdArray> {
  for (const [name, dims] of Object.entries(shapes)) {
    if (String(tensors[name]?.dims) !== String(dims)) throw unreadable(`it has no tensor ${name} of shape [${dims}]`);
  }
  return tensors as Record<Name, NdArray>;
}

function unreadable(reason: string): TunesmithError {
  return new TunesmithError(
    "invalid_data",
    `The saved model cannot be read, because ${reason}. Its files are damaged, or a newer tunesmith wrote them.`,
  );
}
