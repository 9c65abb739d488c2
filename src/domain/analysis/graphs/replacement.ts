import type { Tokens } from "../../chat/tokens.ts";
import { range } from "../../collections.ts";
import { traceOf } from "../circuits/logit-difference.ts";
import type { InspectedModel } from "../inspected-model.ts";
import { addScaled, type Matrix, type MatrixMultiply, type NdArray, sliceOf } from "../nd-array.ts";
import { decode, encode, type SparseDictionary } from "../sae/dictionary.ts";
import type { AttributionNode } from "./graph.ts";
import { checkTraceable, checkTranscoder, mlpInputs, mlpOutput, type TranscoderSet } from "./transcoders.ts";

export const EMBEDDING = "hook_embed";

export interface ModelWithTranscoders {
  readonly inspector: InspectedModel;
  readonly transcoders: TranscoderSet;
  readonly multiply: MatrixMultiply;
}

export interface HookVector {
  readonly hook: string;
  readonly vector: Float32Array;
}

/** A graph node, with the direction that it reads and the vector that it adds to the residual stream. */
export interface NodeWithVectors {
  readonly node: AttributionNode;
  readonly reads?: HookVector;
  readonly writes?: HookVector;
}

export interface ReplacementModel {
  readonly tokens: Tokens;
  /** The parts of each layer's transcoder that the backward passes need. */
  readonly layers: readonly Pick<SparseDictionary, "hook" | "outputHook" | "skip">[];
  readonly sources: readonly NodeWithVectors[];
  /** The model's logits for the next token. */
  readonly logits: Float32Array;
}

/**
 * Builds the local replacement model for one text: each MLP's output is split into features and an error, so the logits
 * stay exact. The first position is skipped, as transcoders are not trained on its huge attention-sink values.
 */
export async function replaceMlps(
  { inspector, transcoders, multiply }: ModelWithTranscoders,
  tokens: Tokens,
  signal: AbortSignal,
): Promise<ReplacementModel> {
  const { structure } = inspector;
  checkTraceable(structure);
  const depths = range(structure.layers);
  const read = [EMBEDDING, ...depths.flatMap((layer) => [...mlpInputs(layer), mlpOutput(layer)])];
  const { activations, logits } = await traceOf({ inspector, signal }, { tokens, read, logits: { positions: [-1] } });
  const at = (hook: string): Matrix => activations[hook] as NdArray;

  const sources = tokens.map(
    (token, position): NodeWithVectors => ({
      node: { type: "embedding", token, position },
      writes: { hook: EMBEDDING, vector: sliceOf(at(EMBEDDING), position).data },
    }),
  );
  const layers: ReplacementModel["layers"][number][] = [];
  for (const layer of depths) {
    signal.throwIfAborted();
    const transcoder = await transcoders(layer);
    checkTranscoder(transcoder, layer, structure);
    const { hook, outputHook, encoder, decoder, skip } = transcoder;
    // The weights are copied, because a view would keep the whole transcoder in memory.
    layers.push({ hook, outputHook, ...(skip && { skip: { ...skip, data: skip.data.slice() } }) });
    const codes = await encode(transcoder, at(hook), multiply);
    const predicted = decode(transcoder, codes, at(hook));
    for (let position = 1; position < tokens.length; position++) {
      for (const { latent, value } of codes[position] ?? []) {
        sources.push({
          node: { type: "feature", layer, position, latent, activation: value },
          reads: { hook, vector: sliceOf(encoder, latent).data.slice() },
          writes: { hook: outputHook, vector: sliceOf(decoder, latent).data.map((x) => x * value) },
        });
      }
      const error = sliceOf(at(outputHook), position).data.slice();
      addScaled(error, sliceOf(predicted, position).data, -1);
      sources.push({ node: { type: "error", layer, position }, writes: { hook: outputHook, vector: error } });
    }
  }
  return { tokens, layers, sources, logits: (logits as Matrix).data };
}
