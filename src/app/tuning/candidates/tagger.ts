import type { PinnedEmbedder } from "../../../domain/models/embedding-model.ts";
import { sum } from "../../../domain/statistics/moments.ts";
import type { Example } from "../../../domain/tuning/example.ts";
import { fitTagger } from "../../../domain/tuning/tagger/fit-tagger.ts";
import { canTag } from "../../../domain/tuning/tagger/plan.ts";
import { LOCAL_PROVIDER } from "../../config/config.ts";
import type { Candidate, Round } from "./candidate.ts";
import { predictorRound } from "./predictor-round.ts";

/** A vector for every word takes about 3 kB, so more text than this is tagged without them. */
const MAX_EMBEDDED_CHARACTERS = 1e6;
const ROWS_EXAMINED = 2000;

/**
 * Finds each field's value in the input, for tasks whose JSON mostly copies parts of the text. Its second round adds
 * word vectors from the smallest local embedding model, since a larger one is slower and tags no better.
 */
export const tagger: Candidate = {
  name: "tagger",
  trained: true,
  tasks: ["extraction"],
  rounds({ embedding_models }) {
    const smallest = embedding_models.find(({ provider }) => provider === LOCAL_PROVIDER);
    return smallest ? [taggerRound([]), taggerRound([smallest])] : [taggerRound([])];
  },
};

function taggerRound(embedders: readonly PinnedEmbedder[]): Round {
  return predictorRound({
    type: "tagger",
    features: "words",
    embedders,
    embeddingShare: 0.4,
    objection({ data: { train } }) {
      const rows = train.slice(0, ROWS_EXAMINED).map(withObject);
      if (train.some(({ target }) => !target.startsWith("{")) || !canTag(rows))
        return "too few values are copied from the input";
      const isTooLong = embedders.length > 0 && sum(train.map(({ text }) => text.length)) > MAX_EMBEDDED_CHARACTERS;
      return isTooLong ? "too much text to embed word by word" : undefined;
    },
    rowOf: (input, example) => ({ ...input, ...withObject(example) }),
    fit: fitTagger,
  });
}

function withObject({ text, target }: Example): { text: string; target: object } {
  return { text, target: JSON.parse(target) };
}
