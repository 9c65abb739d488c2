import { largest } from "../../analysis/nd-array.ts";
import type { TfIdf } from "../ngrams/tf-idf.ts";
import type { EmbeddedText } from "../predictor.ts";
import type { InvertedIndex } from "./inverted-index.ts";
import type { VectorIndex } from "./vector-index.ts";

/** A row, and its two cosines with a query. */
export interface Match {
  readonly row: number;
  readonly ngramCosine: number;
  readonly embeddingCosine: number;
}

/** Finds the rows that are most like a query, by both its n-grams and its embeddings. */
export class RowSearch {
  private readonly ngramCosines: Float32Array;
  private readonly estimates: Float32Array;

  constructor(
    private readonly tfIdf: TfIdf,
    private readonly postings: InvertedIndex,
    private readonly embeddings: VectorIndex,
    rowCount: number,
  ) {
    this.ngramCosines = new Float32Array(rowCount);
    this.estimates = new Float32Array(rowCount);
  }

  /** The exact cosines of the `count` rows whose estimated similarity is highest. Ask for several times what you need. */
  shortlist(query: EmbeddedText, embeddingWeight: number, count: number): Match[] {
    const { ngramCosines, estimates } = this;
    const hasEmbeddings = query.vectors.length > 0;
    const ngramProduct = this.postings.search(this.tfIdf.vector(query.text), ngramCosines.fill(0));
    const embeddingCosine = hasEmbeddings ? this.embeddings.search(query, estimates) : () => 0;
    // Words and character n-grams each have a norm of 1.
    const ngramScale = this.tfIdf.settings.characterSizes.length > 0 ? 0.5 : 1;
    const ngramWeight = (1 - embeddingWeight) * ngramScale;
    // The 2 is added because `largest` takes only positive values.
    for (let row = 0; row < estimates.length; row++) {
      estimates[row] = 2 + embeddingWeight * (estimates[row] as number) + ngramWeight * (ngramCosines[row] as number);
    }
    return largest(estimates, count).map((row) => ({
      row,
      ngramCosine: ngramScale * ngramProduct(row),
      embeddingCosine: embeddingCosine(row),
    }));
  }
}

export function similarityOf({ ngramCosine, embeddingCosine }: Match, embeddingWeight: number): number {
  return embeddingWeight * embeddingCosine + (1 - embeddingWeight) * ngramCosine;
}

export function mostSimilarFirst(matches: readonly Match[], embeddingWeight: number): Match[] {
  return matches.toSorted((a, b) => similarityOf(b, embeddingWeight) - similarityOf(a, embeddingWeight));
}
