import { z } from "zod";
import type { NdArray } from "../../analysis/nd-array.ts";
import { indexOfLargest, mostLikelyFirst, probabilitiesOf } from "../calibration.ts";
import { checkWidths } from "../embedding-vectors.ts";
import { TfIdf, type TfIdfTensors } from "../ngrams/tf-idf.ts";
import type { EmbeddedText, Prediction, SavedPredictor } from "../predictor.ts";
import { checkShapes, ngramSettingsSchema, parseSavedConfig } from "../saved-predictor.ts";
import { LinearHead } from "./linear-head.ts";

const configSchema = z.object({
  version: z.literal(1),
  labels: z.array(z.string()).min(1),
  multiLabel: z.boolean(),
  /** Whether a reply may have no label, as some training rows had none. */
  allowsNoLabel: z.boolean(),
  ngrams: ngramSettingsSchema,
  embeddingWidths: z.array(z.int()),
  /** The share of the probability that is spread evenly over the labels. */
  noise: z.number(),
  calibrationError: z.number().optional(),
});
export type ClassifierConfig = z.infer<typeof configSchema>;

/** The weights are already calibrated: they give logits from TF-IDF and from the embeddings as they are. */
export type ClassifierTensors = TfIdfTensors & {
  /** [n-grams, labels] */
  readonly ngram_weights: NdArray;
  /** [labels, the embeddings' widths together] */
  readonly embedding_weights: NdArray;
  readonly bias: NdArray;
  /** Added to the logits to choose the reply, but not to compute the probabilities. */
  readonly reply_shifts: NdArray;
};

export interface SavedClassifier extends SavedPredictor {
  readonly config: ClassifierConfig;
  readonly tensors: ClassifierTensors;
}

/** A linear head on a text's TF-IDF n-grams and its embeddings. */
export class Classifier {
  private readonly tfIdf: TfIdf;
  private readonly head: LinearHead;

  constructor(private readonly saved: SavedClassifier) {
    const { ngram_weights, embedding_weights, bias } = saved.tensors;
    this.tfIdf = new TfIdf(saved.config.ngrams, saved.tensors);
    this.head = new LinearHead(
      ngram_weights.data,
      new Float64Array(embedding_weights.data),
      new Float64Array(bias.data),
    );
  }

  /** The expected calibration error on the held-out rows that set the calibration, if any could be held out. */
  get calibrationError(): number | undefined {
    return this.saved.config.calibrationError;
  }

  /**
   * With several labels to a row, each probability stands alone, and they do not sum to 1. A classifier that was fitted
   * as `balanced` may reply with a rare label that is not the most likely one, since that is what raises macro F1.
   */
  predict(input: EmbeddedText): Prediction {
    const { config, tensors } = this.saved;
    const { labels, multiLabel, embeddingWidths } = config;
    checkWidths(input, embeddingWidths);
    const dense = new Float64Array(tensors.embedding_weights.dims[1] as number);
    let at = 0;
    for (const vector of input.vectors) {
      dense.set(vector, at);
      at += vector.length;
    }
    const logits = new Float64Array(labels.length);
    this.head.scoreAll({ ngrams: this.tfIdf.vector(input.text), dense }, logits);
    const chosen = chooseClasses(logits, tensors.reply_shifts.data, config).map((c) => labels[c] as string);
    return {
      text: multiLabel ? JSON.stringify(chosen) : (chosen[0] as string),
      probabilities: mostLikelyFirst(labels, probabilitiesOf(logits, multiLabel, config.noise)),
    };
  }

  save(): SavedClassifier {
    return this.saved;
  }
}

export type ReplyRule = Pick<ClassifierConfig, "multiLabel" | "allowsNoLabel">;

export function chooseClasses(logits: Float64Array, shifts: Float32Array, rule: ReplyRule): number[] {
  const chosen: number[] = [];
  const shifted = new Float64Array(logits.length);
  for (let c = 0; c < logits.length; c++) {
    shifted[c] = (logits[c] as number) + (shifts[c] as number);
    if (rule.multiLabel && (shifted[c] as number) > 0) chosen.push(c);
  }
  return chosen.length > 0 || rule.allowsNoLabel ? chosen : [indexOfLargest(shifted)];
}

export function loadClassifier(saved: SavedPredictor): Classifier {
  return new Classifier(parseSavedClassifier(saved));
}

export function parseSavedClassifier(saved: SavedPredictor): SavedClassifier {
  const config = parseSavedConfig(configSchema, saved);
  const classes = config.labels.length;
  const ngrams = saved.tensors.ngram_keys?.data.length ?? 0;
  const tensors = checkShapes(saved, {
    ngram_keys: [ngrams],
    ngram_idf: [ngrams],
    ngram_weights: [ngrams, classes],
    embedding_weights: [classes, config.embeddingWidths.reduce((sum, width) => sum + width, 0)],
    bias: [classes],
    reply_shifts: [classes],
  });
  return { config, tensors };
}
