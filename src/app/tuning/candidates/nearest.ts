import { range } from "../../../domain/collections.ts";
import { fitNearest } from "../../../domain/tuning/nearest/fit-nearest.ts";
import type { Candidate } from "./candidate.ts";
import { predictorRound } from "./predictor-round.ts";

/** Copies the answer that the most similar training rows vote for. Each later round adds an embedding model. */
export const nearest: Candidate = {
  name: "nearest",
  trained: false,
  rounds: ({ embedding_models: all, task, multi_label }) =>
    range(all.length + 1).map((count) =>
      predictorRound({
        type: "nearest",
        features: "n-grams",
        embedders: all.slice(0, count),
        embeddingShare: 0.5,
        rowOf: (input, { target }) => ({ ...input, target }),
        fit: (rows, controls) => fitNearest(rows, { hasLabels: task === "classification" && !multi_label }, controls),
      }),
    ),
};
