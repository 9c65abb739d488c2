import { TunesmithError } from "../../errors.ts";
import { invalidSpec } from "../../validation.ts";
import { blockHook, type ModelStructure, PER_LAYER_OUTPUT } from "../model-structure.ts";
import type { SparseDictionary } from "../sae/dictionary.ts";

/** Loads one layer's transcoder. A published set takes tens of gigabytes, so only one is in memory at a time. */
export type TranscoderSet = (layer: number) => Promise<SparseDictionary>;

/** The hooks that a transcoder may read: before the MLP's norm, after its scaling, and after its gain and bias. */
export const MLP_INPUTS = ["hook_resid_mid", "ln2.hook_normalized", "mlp.hook_in"] as const;

export function mlpInputs(layer: number): string[] {
  return MLP_INPUTS.map((hook) => blockHook(layer, hook));
}

export function mlpOutput(layer: number): string {
  return blockHook(layer, "hook_mlp_out");
}

/** Throws unless the model is linear once its attention patterns, norm scales and MLP outputs are frozen. */
export function checkTraceable({ layers, hooks }: ModelStructure): void {
  if (blockHook(0, PER_LAYER_OUTPUT) in hooks) {
    const message = "An attribution graph cannot follow this model's per-layer embeddings. Use another model.";
    throw new TunesmithError("unsupported_model", message);
  }
  for (let layer = 0; layer < layers; layer++) {
    if (blockHook(layer, "attn.hook_pattern") in hooks) continue;
    throw new TunesmithError(
      "unsupported_model",
      `An attribution graph needs attention in every layer, and layer ${layer} of this model has none. Use another model.`,
    );
  }
}

export function checkTranscoder(transcoder: SparseDictionary, layer: number, { width }: ModelStructure): void {
  const refuse = (reason: string): never => {
    throw invalidSpec(`The transcoder of layer ${layer} ${reason}`);
  };
  const { hook, outputHook, encoder, decoder, normalization, centred } = transcoder;
  if (!mlpInputs(layer).includes(hook) || outputHook !== mlpOutput(layer)) {
    refuse(`maps ${hook} to ${outputHook}. It must map one of ${mlpInputs(layer).join(", ")} to ${mlpOutput(layer)}.`);
  }
  if (encoder.dims[1] !== width || decoder.dims[1] !== width) {
    refuse(
      `maps ${encoder.dims[1]} numbers to ${decoder.dims[1]}, but the model's width is ${width}. Use one made for this model.`,
    );
  }
  if (normalization !== "none" || centred) {
    refuse("normalises or centres its input, which a graph cannot follow. Use one trained on raw activations.");
  }
}
