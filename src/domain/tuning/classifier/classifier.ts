import { z } from "zod";
import type { NdArray } from "../../analysis/nd-array.ts";
import { indexOfLargest, logitsOf, mostLikelyFirst, probabilitiesOf } from "../calibration.ts";
import { checkWidths, endToEnd } from "../embedding-vectors.ts";
import { TfIdf, type TfIdfTensors } from "../ngrams/tf-idf.ts";
import type { EmbeddedText, Prediction, SavedPredictor } from "../predictor.ts";
import { calibrationSchema, checkShapes, ngramSettingsSchema, parseSavedConfig } from "../saved-predictor.ts";
import { packedLength } from "../signs.ts";
import { Kernel, type KernelTensors } from "./kernel.ts";
import { compressScores, LinearHead } from "./linear-head.ts";

const configSchema = z.object({
  version: z.literal(1),
  labels: z.array(z.string()).min(1),
  multiLabel: z.boolean(),
  /** Whether a reply may have no label, as some training rows had none. */
  allowsNoLabel: z.boolean(),
  ngrams: ngramSettingsSchema,
  embeddingWidths: z.array(z.int()),
  kernelRadius: z.int(),
  calibration: calibrationSchema,
  calibrationError: z.number().optional(),
});
export type ClassifierConfig = z.infer<typeof configSchema>;

export type ClassifierTensors = TfIdfTensors &
  KernelTensors & {
    /** [n-grams, labels] */
    readonly ngram_weights: NdArray;
    /** [the kernel's rows, labels] */
    readonly kernel_weights: NdArray;
    /** [labels, width]: the weights of the embeddings as they are, end to end. */
    readonly embedding_weights: NdArray;
    readonly bias: NdArray;
    /** The offsets that the calibration weighs. */
    readonly label_offsets: NdArray;
    /** Added to the logits to choose the reply, but not to compute the probabilities. */
    readonly reply_shifts: NdArray;
  };

export interface SavedClassifier extends SavedPredictor {
  readonly config: ClassifierConfig;
  readonly tensors: ClassifierTensors;
}

/** A linear head on a text's TF-IDF n-grams, its embeddings, and its nearness to each training row. */
export class Classifier {
  private readonly tfIdf: TfIdf;
  private readonly kernel: Kernel;
  private readonly head: LinearHead;

  constructor(private readonly saved: SavedClassifier) {
    const { ngram_weights, kernel_weights, embedding_weights, bias } = saved.tensors;
    this.tfIdf = new TfIdf(saved.config.ngrams, saved.tensors);
    this.kernel = new Kernel(saved.config.kernelRadius, saved.tensors);
    this.head = new LinearHead(
      ngram_weights.data,
      kernel_weights.data,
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
    const { labels, multiLabel, embeddingWidths, calibration } = config;
    checkWidths(input, embeddingWidths);
    const features = {
      ngrams: this.tfIdf.vector(input.text),
      neighbours: this.kernel.neighboursOf(input),
      dense: new Float64Array(endToEnd(input.vectors)),
    };
    const scores = new Float64Array(labels.length);
    this.head.scoreAll(features, scores);
    const logits = logitsOf(compressScores(scores, multiLabel), tensors.label_offsets.data, calibration);
    const chosen = chooseClasses(logits, tensors.reply_shifts.data, config).map((c) => labels[c] as string);
    return {
      text: multiLabel ? JSON.stringify(chosen) : (chosen[0] as string),
      probabilities: mostLikelyFirst(labels, probabilitiesOf(logits, multiLabel, calibration.noise)),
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
  const rows = saved.tensors.kernel_signs?.dims[0] ?? 0;
  const width = config.embeddingWidths.reduce((sum, part) => sum + part, 0);
  const tensors = checkShapes(saved, {
    ngram_keys: [ngrams],
    ngram_idf: [ngrams],
    ngram_weights: [ngrams, classes],
    embedding_weights: [classes, width],
    embedding_mean: [width],
    kernel_signs: [rows, packedLength(width)],
    kernel_weights: [rows, classes],
    label_offsets: [classes],
    bias: [classes],
    reply_shifts: [classes],
  });
  return { config, tensors };
}
