import { fitNearest } from "../../../domain/tuning/nearest/fit-nearest.ts";
import type { Candidate } from "./candidate.ts";
import { predictorRound } from "./predictor-round.ts";

/** Copies the answer of the most similar training row. */
export const nearest: Candidate = {
  name: "nearest",
  trained: false,
  rounds: ({ embedding_models: [smallest] }) =>
    [[], ...(smallest ? [[smallest]] : [])].map((embedders) =>
      predictorRound({
        type: "nearest",
        features: "n-grams",
        embedders,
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
