import { range } from "../../../domain/collections.ts";
import { fitClassifier } from "../../../domain/tuning/classifier/fit-classifier.ts";
import { classesOf } from "../../../domain/tuning/example.ts";
import type { TuneSpec } from "../../../domain/tuning/tune-spec.ts";
import type { Candidate } from "./candidate.ts";
import { predictorRound } from "./predictor-round.ts";

/** A linear classifier on n-grams. Each later round adds the vectors of one more embedding model. */
export const linear: Candidate = {
  name: "linear",
  trained: true,
  tasks: ["classification"],
  rounds: (spec) =>
    range(spec.embedding_models.length + 1).map((count) =>
      predictorRound({
        type: "classifier",
        features: "n-grams",
        embedders: spec.embedding_models.slice(0, count),
        embeddingShare: 0.8,
        rowOf: (input, example) => ({ ...input, labels: classesOf(example, spec) }),
        fit: (rows, controls) => fitClassifier(rows, classifierOptions(spec), controls),
      }),
    ),
};

export function classifierOptions({ multi_label = false, metric }: TuneSpec): {
  multiLabel: boolean;
  balanced: boolean;
} {
  return { multiLabel: multi_label, balanced: metric === "macro_f1" };
}
