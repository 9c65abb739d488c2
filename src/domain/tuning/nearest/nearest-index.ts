import { z } from "zod";
import type { NdArray } from "../../analysis/nd-array.ts";
import { indexOfLargest, logitsOf, mostLikelyFirst, probabilitiesOf } from "../calibration.ts";
import { checkWidths } from "../embedding-vectors.ts";
import { TfIdf, type TfIdfTensors } from "../ngrams/tf-idf.ts";
import type { EmbeddedText, LabelProbability, Prediction, SavedPredictor } from "../predictor.ts";
import { calibrationSchema, checkShapes, ngramSettingsSchema, parseSavedConfig } from "../saved-predictor.ts";
import { packedLength, SIGNS_PER_NUMBER } from "../signs.ts";
import { InvertedIndex, type PostingTensors } from "./inverted-index.ts";
import { type Match, mostSimilarFirst, RowSearch } from "./row-search.ts";
import { VectorIndex, type VectorTensors } from "./vector-index.ts";
import { agreementOf, classScores, SHORTLIST_SIZE, supportOf, VOTERS, votesOf } from "./voting.ts";

const configSchema = z.object({
  version: z.literal(1),
  texts: z.array(z.string()).min(1),
  targets: z.array(z.string()).min(1),
  ngrams: ngramSettingsSchema,
  embeddingWidths: z.array(z.int()),
  embeddingWeight: z.number(),
  sharpness: z.number(),
  calibration: calibrationSchema.optional(),
});

export interface SavedNearest extends SavedPredictor {
  readonly config: z.infer<typeof configSchema>;
  readonly tensors: TfIdfTensors &
    PostingTensors &
    VectorTensors & {
      readonly row_targets: NdArray;
      readonly row_copies: NdArray;
      readonly target_offsets: NdArray;
    };
}

/** For the README of an export. */
export const NEAREST_FORMAT = `This model has no trained weights. It finds the ${VOTERS} stored rows that are most like
the input, and replies with the target of one of them. Each row votes with its number of copies times
\`(1 - similarity) ^ -sharpness\`. The reply is the label with the most votes or, if the targets are not labels, the
target whose n-grams agree most with the votes. **These files hold the training rows in full.**

| Config key | Holds |
| --- | --- |
| \`texts\` | Each row's input. Rows with the same input and target are stored once |
| \`targets\` | The distinct targets |
| \`ngrams\` | The lengths of the character n-grams, and how many characters of a text are read |
| \`embeddingWidths\` | The width of each embedding model's vectors |
| \`embeddingWeight\` | Similarity is this share of the embeddings' cosine, and the rest of the TF-IDF cosine |
| \`sharpness\` | How much more a nearer row's vote counts |
| \`calibration\` | Only for labels. A label's logit is \`slope * ln(its share of the vote) + offsetWeight * its offset\`, and a share \`noise\` of the probability is spread evenly |

| Tensor, all float32 | Holds |
| --- | --- |
| \`row_targets\`, \`row_copies\` | Each row's position in \`targets\`, and how many training rows it stands for |
| \`target_offsets\` | Each target's offset, which grows with the logarithm of its number of rows |
| \`embeddings\`, \`embedding_mean\` | Each row's vectors, end to end, less their mean and scaled to a norm of 1; that mean |
| \`embedding_signs\` | The signs of \`embeddings\`, ${SIGNS_PER_NUMBER} to a number, for a fast first search |
| \`ngram_keys\`, \`ngram_idf\` | Hashes of the words, word pairs and character n-grams, and their inverse document frequencies |
| \`posting_counts\`, \`posting_rows\`, \`posting_values\` | For each n-gram in turn, the rows that have it and its TF-IDF value in each |
`;

/** Answers with the target of one of the training rows that are most like the input. */
export class NearestIndex {
  private readonly search: RowSearch;

  constructor(private readonly saved: SavedNearest) {
    const { config, tensors } = saved;
    const tfIdf = new TfIdf(config.ngrams, tensors);
    this.search = new RowSearch(tfIdf, new InvertedIndex(tensors), new VectorIndex(tensors), config.texts.length);
  }

  /** The reply is the most similar row's target, unless the rows that are nearly as similar agree on another. */
  predict(input: EmbeddedText): Prediction {
    const { config, tensors } = this.saved;
    const voters = this.mostSimilar(input, SHORTLIST_SIZE).slice(0, VOTERS);
    const votes = votesOf(voters, tensors.row_copies.data, config);
    if (!config.calibration) {
      const targets = voters.map(({ row }) => this.targetOf(row));
      return { text: targets[indexOfLargest(supportOf(agreementOf(targets, false), votes))] as string };
    }
    const classes = voters.map(({ row }) => tensors.row_targets.data[row] as number);
    const scores = classScores(votes, classes, config.targets.length);
    const logits = logitsOf(scores, tensors.target_offsets.data, config.calibration);
    const probabilities = mostLikelyFirst(config.targets, probabilitiesOf(logits, false, config.calibration.noise));
    return { text: (probabilities[0] as LabelProbability).label, probabilities };
  }

  /** The most similar rows, most similar first. Copies of a row count as one. */
  neighbours(input: EmbeddedText, count: number): { text: string; target: string }[] {
    return this.mostSimilar(input, Math.max(SHORTLIST_SIZE, 4 * count))
      .slice(0, count)
      .map(({ row }) => ({ text: this.saved.config.texts[row] as string, target: this.targetOf(row) }));
  }

  save(): SavedNearest {
    return this.saved;
  }

  private mostSimilar(input: EmbeddedText, count: number): Match[] {
    const { embeddingWidths, embeddingWeight } = this.saved.config;
    checkWidths(input, embeddingWidths);
    return mostSimilarFirst(this.search.shortlist(input, embeddingWeight, count), embeddingWeight);
  }

  private targetOf(row: number): string {
    return this.saved.config.targets[this.saved.tensors.row_targets.data[row] as number] as string;
  }
}

export function loadNearest(saved: SavedPredictor): NearestIndex {
  const config = parseSavedConfig(configSchema, saved);
  const rows = config.texts.length;
  const width = config.embeddingWidths.reduce((sum, part) => sum + part, 0);
  const ngrams = saved.tensors.ngram_keys?.data.length ?? 0;
  const postings = saved.tensors.posting_rows?.data.length ?? 0;
  const tensors = checkShapes(saved, {
    row_targets: [rows],
    row_copies: [rows],
    target_offsets: [config.targets.length],
    embeddings: [rows, width],
    embedding_mean: [width],
    embedding_signs: [rows, packedLength(width)],
    ngram_keys: [ngrams],
    ngram_idf: [ngrams],
    posting_counts: [ngrams],
    posting_rows: [postings],
    posting_values: [postings],
  });
  return new NearestIndex({ config, tensors });
}
