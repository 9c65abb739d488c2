import { z } from "zod";
import { groupBy } from "../collections.ts";
import { positiveInt } from "../runs/spec.ts";
import type { MatchCounts } from "../statistics/corpus.ts";
import { meanOf } from "../statistics/moments.ts";

export const reducerSchema = z.union([
  z.strictObject({ type: z.literal("pass_at"), k: positiveInt }),
  z.enum(["mean", "majority"]),
]);
type ScoreReducer = z.infer<typeof reducerSchema>;

export interface RepeatScore {
  readonly value: number;
  readonly extracted?: string | null;
  readonly counts?: MatchCounts;
}

/** Reduces the scores of a row's repeats to one. Null if there are too few. `pass` is the lowest passing score. */
export function reduce(reducer: ScoreReducer, attempts: readonly RepeatScore[], pass = 1): number | null {
  if (attempts.length === 0) return null;
  if (typeof reducer !== "string") return passAt(reducer.k, attempts, pass);
  return meanOf(averagedRepeats(reducer, attempts).map(({ value }) => value));
}

/** The repeats whose scores, and whose counts for a corpus score, are averaged to give the row's. */
export function averagedRepeats(reducer: ScoreReducer, attempts: readonly RepeatScore[]): readonly RepeatScore[] {
  return reducer === "majority" ? majority(attempts) : attempts;
}

/** The repeats with the most common answer, or the most common score if no answers are extracted. Ties are all kept. */
function majority(attempts: readonly RepeatScore[]): readonly RepeatScore[] {
  // All correct answers count as the same vote, however they are written.
  const answerOf = ({ value, extracted }: RepeatScore) => (value === 1 ? 1 : (extracted ?? value));
  const answered = attempts.filter(({ extracted }) => extracted !== null);
  const votes = groupBy(answered, answerOf);
  const most = Math.max(0, ...Array.from(votes.values(), (voters) => voters.length));
  return most === 0 ? attempts : [...votes.values()].filter((voters) => voters.length === most).flat();
}

/** pass@k, the chance that k of the n repeats include a right one: 1 - C(wrong, k) / C(n, k) (Chen et al., 2021). */
function passAt(k: number, attempts: readonly RepeatScore[], pass: number): number | null {
  if (attempts.length < k) return null;
  const wrong = attempts.filter(({ value }) => value < pass).length;
  let allWrong = 1;
  for (let i = 0; i < k; i++) allWrong *= Math.max(0, wrong - i) / (attempts.length - i);
  return 1 - allWrong;
}
