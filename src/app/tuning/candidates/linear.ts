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
  rounds: ({ embedding_models: all }) =>
    range(all.length + 1).map((count) =>
      predictorRound({
        type: "classifier",
        features: "n-grams",
        embedders: all.slice(0, count),
        embeddingShare: 0.8,
        fit: (rows, controls, { spec }) =>
          fitClassifier(
            rows.map((row) => ({ ...row, labels: classesOf(row.example, spec) })),
            classifierOptions(spec),
            controls,
          ),
      }),
    ),
};

export function classifierOptions({ multi_label = false, metric }: TuneSpec): {
  multiLabel: boolean;
  balanced: boolean;
} {
  return { multiLabel: multi_label, balanced: metric === "macro_f1" };
}
