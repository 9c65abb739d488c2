import { TunesmithError } from "../../domain/errors.ts";
import type { WeightFormat } from "../../domain/models/export.ts";
import type { CheckpointWeights } from "../../ports/model-writer.ts";
import type { LoadedModel } from "./models.ts";

/** Reads what a model has to export. `name` is the name that the user gave it. */
export async function checkpointWeights(
  name: string,
  { backend, pinned: { samplerPath } }: Pick<LoadedModel, "backend" | "pinned">,
  { format }: WeightFormat,
  signal?: AbortSignal,
): Promise<CheckpointWeights> {
  if (!samplerPath) throw nothingToExport(name);
  const full = await backend.fullWeights?.(samplerPath);
  if (!full) return { adapter: await backend.adapterFiles(samplerPath, signal) };
  if (format !== "adapter") return { full };
  const message = `${name} was trained with method: full, so it has no adapter. Export it in the format "merged" or "gguf".`;
  throw new TunesmithError("invalid_request", message);
}

export function nothingToExport(name: string): TunesmithError {
  const message = `"${name}" is a base model, so there is nothing to export. Name a checkpoint, such as e001-final.`;
  return new TunesmithError("invalid_request", message);
}
