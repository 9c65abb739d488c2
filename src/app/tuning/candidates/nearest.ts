import { range } from "../../../domain/collections.ts";
import { fitNearest } from "../../../domain/tuning/nearest/fit-nearest.ts";
import type { Candidate } from "./candidate.ts";
import { predictorRound } from "./predictor-round.ts";

/** Copies the answer that the most similar training rows vote for. Each later round adds an embedding model. */
export const nearest: Candidate = {
  name: "nearest",
  trained: false,
  rounds: ({ embedding_models: all }) =>
    range(all.length + 1).map((count) =>
      predictorRound({
        type: "nearest",
        features: "n-grams",
        embedders: all.slice(0, count),
        embeddingShare: 0.5,
        fit: (rows, controls, { spec }) =>
          fitNearest(
            rows.map((row) => ({ ...row, target: row.example.target })),
            { hasLabels: spec.task === "classification" && !spec.multi_label },
            controls,
          ),
      }),
    ),
};
