/** The memory that `method: full` takes. */

import { TunesmithError } from "../../domain/errors.ts";
import type { EngineSettings } from "../../domain/models/engine-settings.ts";
import { COUNT, FLOAT, gb, memoryLimit, memoryNeeded, OVERHEAD_BYTES, smallestPassBytes, tooLarge } from "./memory.ts";
import type { Architecture } from "./models/architecture.ts";

/**
 * Full fine-tuning holds this many float32 copies of the weights: the weights, two moments, the summed gradient, and one
 * pass's gradient both in the runtime and as its result.
 */
export const FULL_TRAINING_COPIES = 6;

/** The most values that one array holds in Node 20. */
const MOST_FULL_WEIGHTS = 2 ** 32;

/** Returns the memory in bytes that `copies` float32 copies of all the weights take, with the smallest pass. */
export function fullMemoryNeeded(architecture: Architecture, weights: number, copies: number): number {
  return OVERHEAD_BYTES + FLOAT * weights * copies + smallestPassBytes(architecture);
}

/** Returns settings under which passes and caches leave room for `copies` float32 copies of all the weights. */
export function settingsForFull(
  architecture: Architecture,
  weights: number,
  copies: number,
  settings: EngineSettings,
): EngineSettings {
  const spare = memoryLimit(settings) - fullMemoryNeeded(architecture, weights, copies);
  // Only the estimates read this precision. Under fp32, their figure for the weights would change with the limit.
  const fixed = { ...settings, precision: "bf16" as const };
  return { ...fixed, memory_gb: (memoryNeeded(architecture, fixed) + spare) / 1e9 };
}

/** Throws `model_too_large` unless `copies` copies of all the weights fit beside the `taken` bytes of other models. */
export function refuseIfFullTooLarge(
  architecture: Architecture,
  { name, weights, copies }: { name: string; weights: number; copies: number },
  settings: EngineSettings,
  taken = 0,
): void {
  const advice = "Use method: lora, or a smaller model.";
  const subject = `${name} has ${COUNT.format(weights)} parameters`;
  if (weights > MOST_FULL_WEIGHTS) {
    const limit = COUNT.format(MOST_FULL_WEIGHTS);
    throw new TunesmithError("model_too_large", `${subject}, and method: full takes at most ${limit}. ${advice}`);
  }
  const needed = fullMemoryNeeded(architecture, weights, copies);
  if (taken + needed <= memoryLimit(settings)) return;
  const others = `Other models hold ${gb(taken)} of that: try again when their runs have ended.`;
  throw tooLarge(
    `${subject}, and with method: full it needs about ${gb(needed)}`,
    settings,
    taken > 0 ? others : advice,
  );
}
