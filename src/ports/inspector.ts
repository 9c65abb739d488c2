import type { InspectedModel } from "../domain/analysis/inspected-model.ts";

/** A model opened for inspection. The run that opened it closes it, so analysis operations do not get `close`. */
export interface Inspector extends InspectedModel {
  close(): Promise<void>;
}
