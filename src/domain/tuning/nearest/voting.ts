import { ngramKeys } from "../ngrams/ngram-keys.ts";
import { type Match, similarityOf } from "./row-search.ts";

export interface VoteSettings {
  /** The share of the similarity that comes from the embeddings. The rest comes from the n-grams. */
  readonly embeddingWeight: number;
  /** A row's vote is its distance, which is 1 less its similarity, to the power of minus this. */
  readonly sharpness: number;
}

/** How many of the most similar rows vote. */
export const VOTERS = 20;
export const SHORTLIST_SIZE = 4 * VOTERS;

/** Each voter's share of the vote. A row with the query's own text takes nearly all of it. */
export function votesOf(voters: readonly Match[], copies: Float32Array, settings: VoteSettings): number[] {
  const votes = voters.map((match) => {
    const distance = Math.max(1e-3, 1 - similarityOf(match, settings.embeddingWeight));
    return (copies[match.row] as number) * distance ** -settings.sharpness;
  });
  const total = votes.reduce((sum, vote) => sum + vote, 0);
  return votes.map((vote) => vote / total);
}

/** The logarithm of each class's share of the vote. Each is also given a part of the least vote, so that none is zero. */
export function classScores(votes: readonly number[], voterClasses: readonly number[], count: number): Float32Array {
  const floor = Math.max(1e-6, 0.1 * Math.min(...votes));
  const shares = new Map<number, number>();
  for (const [i, c] of voterClasses.entries()) shares.set(c, (shares.get(c) ?? floor) + (votes[i] as number));
  const scores = new Float32Array(count).fill(Math.log(floor));
  for (const [c, share] of shares) scores[c] = Math.log(share);
  return scores;
}

/** For each target, the votes of all the targets, each counted as far as it agrees with that one. */
export function supportOf(agreement: readonly (readonly number[])[], votes: readonly number[]): number[] {
  return agreement.map((row) => votes.reduce((sum, vote, i) => sum + vote * (row[i] as number), 0));
}

const TARGET_NGRAMS = { characterSizes: [2, 4], maxCharacters: 500 };
/** Recall counts this many times as much as precision, as in chrF. With equal weights the replies come out too short. */
const RECALL_WEIGHT = 4;

/**
 * How good each target would be as the reply if each other one were right, from 0 to 1. Labels must be equal. For other
 * text it is an F-score of the n-grams.
 */
export function agreementOf(targets: readonly string[], hasLabels: boolean): number[][] {
  const agreement = targets.map((a) => targets.map((b) => Number(a === b)));
  if (hasLabels) return agreement;
  const keys = targets.map((target) => new Int32Array(ngramKeys(target, TARGET_NGRAMS)).sort());
  for (const [i, a] of keys.entries()) {
    for (const [j, b] of keys.slice(0, i).entries()) {
      if (targets[i] === targets[j]) continue;
      // Targets that differ only where n-grams cannot see, such as in case, still agree a little less than equal ones.
      const shared = 0.99 * (1 + RECALL_WEIGHT) * sharedCount(a, b);
      (agreement[i] as number[])[j] = shared / (a.length + RECALL_WEIGHT * b.length || 1);
      (agreement[j] as number[])[i] = shared / (b.length + RECALL_WEIGHT * a.length || 1);
    }
  }
  return agreement;
}

/** Both lists are in rising order. */
function sharedCount(a: Int32Array, b: Int32Array): number {
  let shared = 0;
  for (let i = 0, j = 0; i < a.length && j < b.length; ) {
    const difference = (a[i] as number) - (b[j] as number);
    shared += Number(difference === 0);
    i += Number(difference <= 0);
    j += Number(difference >= 0);
  }
  return shared;
}
