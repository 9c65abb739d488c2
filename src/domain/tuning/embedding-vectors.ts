import { addScaled } from "../analysis/nd-array.ts";
import { TunesmithError } from "../errors.ts";
import type { FitTimer } from "./fit-timer.ts";
import type { EmbeddedText } from "./predictor.ts";

function widthsOf({ vectors }: EmbeddedText): number[] {
  return vectors.map(({ length }) => length);
}

/** Throws unless the input has a vector of each of these widths, as the training rows had. */
export function checkWidths(input: EmbeddedText, widths: readonly number[]): void {
  const { vectors } = input;
  if (vectors.length === widths.length && vectors.every(({ length }, i) => length === widths[i])) return;
  throw new TunesmithError(
    "invalid_data",
    `The model needs embeddings of the widths [${widths.join(", ")}], but a text has [${widthsOf(input).join(", ")}]. ` +
      "Embed every text with the same embedding models.",
  );
}

const SAMPLE_SIZE = 5000;

/** The mean of each embedding model's vectors, over the first rows. Pass the rows in random order. */
export async function meanVectors(rows: readonly EmbeddedText[], timer: FitTimer): Promise<Float32Array[]> {
  const sample = rows.slice(0, SAMPLE_SIZE);
  const widths = widthsOf(rows[0] as EmbeddedText);
  const means = widths.map((width) => new Float32Array(width));
  for (const row of rows) checkWidths(row, widths);
  for (const { vectors } of sample) {
    for (const [model, mean] of means.entries()) addScaled(mean, vectors[model] as Float32Array, 1 / sample.length);
    if (timer.isOver) await timer.next();
  }
  return means;
}

export function endToEnd(vectors: readonly Float32Array[]): Float32Array {
  const whole = new Float32Array(vectors.reduce((sum, { length }) => sum + length, 0));
  let at = 0;
  for (const vector of vectors) {
    whole.set(vector, at);
    at += vector.length;
  }
  return whole;
}
