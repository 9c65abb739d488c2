import type { NdArray } from "../analysis/nd-array.ts";
import { loadClassifier } from "./classifier/classifier.ts";
import { loadNearest } from "./nearest/nearest-index.ts";
import type { EmbeddedText, Prediction, SavedPredictor } from "./predictor.ts";
import type { TaggerInput } from "./tagger/examples.ts";
import { loadTagger } from "./tagger/tagger.ts";

/** What any predictor reads. Only a tagger has `wordVectors`, and it has no `vectors`. */
export type PredictorInput = EmbeddedText & TaggerInput;

export interface Predictor {
  predict(input: PredictorInput): Prediction;
  /** The same prediction, from a predictor that would block the event loop on a long text. */
  predictWithPauses?(input: PredictorInput): Promise<Prediction>;
  save(): SavedPredictor;
}

export async function predictionOf(predictor: Predictor, input: PredictorInput): Promise<Prediction> {
  return predictor.predictWithPauses?.(input) ?? predictor.predict(input);
}

/** Reads each type of saved predictor. These names are stored, so they cannot change. */
export const PREDICTOR_LOADERS = {
  nearest: loadNearest,
  classifier: loadClassifier,
  tagger: loadTagger,
} satisfies Record<string, (saved: SavedPredictor) => Predictor>;

export type PredictorType = keyof typeof PREDICTOR_LOADERS;

export const PREDICTOR_FILES = { config: "predictor.json", tensors: "predictor.safetensors" };

/** `embeddings` has one item from each of the predictor's embedding models. */
export function predictorInput(type: PredictorType, text: string, embeddings: readonly NdArray[]): PredictorInput {
  if (type === "tagger") return { text, vectors: [], wordVectors: embeddings[0] };
  return { text, vectors: embeddings.map(({ data }) => data) };
}
