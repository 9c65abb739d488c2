import { TunesmithError } from "../errors.ts";
import { didYouMean } from "../text/nearest.ts";
import { type RendererName, rendererNameSchema } from "./renderers/renderers.ts";

export interface RemoteCheckpoint {
  readonly baseModel: string;
  readonly renderer: RendererName | undefined;
  readonly samplerPath: string;
}

/** Parses `base_model::renderer::tinker://path`, in which the renderer is optional. Undefined for any other name. */
export function parseRemoteCheckpoint(name: string): RemoteCheckpoint | undefined {
  if (!name.includes("tinker://")) return undefined;
  const [, baseModel, written, samplerPath] = /^(.+?)::(?:(\w*)::)?(tinker:\/\/[^/\s]+\/\S+)$/.exec(name) ?? [];
  if (!baseModel || !samplerPath)
    throw invalidCheckpointName(name, "Write base_model::renderer::tinker://MODEL/sampler_weights/NAME.");
  if (samplerPath.includes("/weights/")) {
    throw invalidCheckpointName(name, "That path holds training state. Use the one with /sampler_weights/ in it.");
  }
  const renderer = rendererNameSchema.safeParse(written).data;
  if (written && !renderer) {
    const known = rendererNameSchema.options;
    throw invalidCheckpointName(
      name,
      `There is no renderer "${written}".${didYouMean(written, known) || ` Use: ${known.join(", ")}.`}`,
    );
  }
  return { baseModel, renderer, samplerPath };
}

function invalidCheckpointName(name: string, advice: string): TunesmithError {
  return new TunesmithError("unknown_model", `"${name}" does not name a remote checkpoint. ${advice}`);
}
