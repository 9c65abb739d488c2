import type { SavedPredictor } from "../domain/tuning/predictor.ts";

export interface EmbeddingModelSource {
  readonly model: string;
  readonly revision?: string;
}

export interface ClassifierFile {
  readonly name: string;
  readonly content: Uint8Array | string;
}

/** Turns a saved classifier into the files of a folder that runs without tunesmith. */
export interface ClassifierWriter {
  /** `embeddingModels` are those whose vectors the classifier was fitted on, in the same order. */
  files(saved: SavedPredictor, embeddingModels: readonly EmbeddingModelSource[]): ClassifierFile[];
}
