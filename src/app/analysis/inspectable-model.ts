import { TunesmithError } from "../../domain/errors.ts";
import { isChatOnly, type PinnedChatModel } from "../../domain/models/pinned-model.ts";
import type { Inspector } from "../../ports/inspector.ts";
import type { DownloadOptions } from "../../ports/model-hub.ts";
import type { LoadedModel, Models } from "../models/models.ts";

export interface InspectableModel extends LoadedModel {
  open(fetching: DownloadOptions): Promise<Inspector>;
}

/** Throws if a model is remote. Call it before pinning, which would needlessly contact the model's server. */
export async function refuseRemote(name: string, models: Models): Promise<void> {
  const { provider, inspects } = await models.locate(name);
  if (!inspects) throw remoteModelError(name, provider);
}

/** Loads a model's tokenizer for an analysis. Throws if the model is remote or steered. */
export async function loadInspectable(
  name: string,
  pinned: PinnedChatModel,
  models: Models,
  fetching?: DownloadOptions,
): Promise<InspectableModel> {
  const model = isChatOnly(pinned) ? undefined : await models.load(pinned, fetching);
  const openInspector = model?.backend.openInspector?.bind(model.backend);
  if (!model || !openInspector) throw remoteModelError(name, pinned.provider);
  const { base, samplerPath, steering } = model.pinned;
  if (steering) {
    const advice = "Name the unsteered model, and apply the direction with the `intervene` operation.";
    throw new TunesmithError("unsupported_model", `${name} is steered, which an analysis would not show. ${advice}`);
  }
  return { ...model, open: (loading) => openInspector({ model: base, samplerPath }, loading) };
}

function remoteModelError(name: string, provider: string): TunesmithError {
  return new TunesmithError(
    "unsupported_model",
    `${name} runs on "${provider}", which gives out no activations or gradients, and an analysis needs them. ` +
      "Use a model on `local`. `tunesmith export --format merged` brings a checkpoint here as a folder.",
  );
}
