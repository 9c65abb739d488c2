import type { WeightFormat } from "../domain/models/export.ts";
import type { CheckpointWeights } from "./model-writer.ts";

export interface TemporaryModel {
  /** A folder in Hugging Face's layout. */
  readonly path: string;
  remove(): Promise<void>;
}

/** Gives the engine the weights that an export would hold, so that they can be evaluated. */
export interface ExportedWeights {
  /** Writes a whole model whose every weight has the value that it has in the export. A failure leaves no files. */
  write(
    weights: CheckpointWeights,
    baseFolder: string,
    as: WeightFormat,
    signal?: AbortSignal,
  ): Promise<TemporaryModel>;
}
