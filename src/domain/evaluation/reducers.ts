import { z } from "zod";
import { positiveInt } from "../runs/spec.ts";
import { meanOf } from "../statistics/moments.ts";

export const reducerSchema = z.union([
  z.strictObject({ type: z.literal("pass_at"), k: positiveInt }),
  z.enum(["mean", "majority"]),
]);
export type Reducer = z.infer<typeof reducerSchema>;

/** The score of one repeat. */
export interface Attempt {
  readonly value: number;
  readonly extracted?: string | null;
}

/** A row's score from those of its repeats, in order. Null if there are too few. `pass` is the lowest right score. */
export function reduce(reducer: Reducer, attempts: readonly Attempt[], pass = 1): number | null {
  if (attempts.length === 0) return null;
  if (reducer === "mean") return mean(attempts);
  return reducer === "majority" ? majority(attempts) : passAt(reducer.k, attempts, pass);
}

function mean(attempts: readonly Attempt[]): number {
  return meanOf(attempts.map(({ value }) => value));
}

/** The score of the commonest answer, or the commonest score where no answer is extracted. A tie is shared. */
function majority(attempts: readonly Attempt[]): number {
  const votes = new Map<string | number, Attempt[]>();
  for (const attempt of attempts) {
    if (attempt.extracted === null) continue;
    // Right answers vote together, however each is written.
    const answer = attempt.value === 1 ? 1 : (attempt.extracted ?? attempt.value);
    votes.set(answer, [...(votes.get(answer) ?? []), attempt]);
  }
  const most = Math.max(0, ...Array.from(votes.values(), (voters) => voters.length));
  return mean(most === 0 ? attempts : [...votes.values()].filter((voters) => voters.length === most).flat());
}

/** The chance that k of the n attempts hold a right one: 1 - C(wrong, k) / C(n, k), from Chen et al. (2021). */
function passAt(k: number, attempts: readonly Attempt[], pass: number): number | null {
  if (attempts.length < k) return null;
  const wrong = attempts.filter(({ value }) => value < pass).length;
  let allWrong = 1;
  for (let i = 0; i < k; i++) allWrong *= Math.max(0, wrong - i) / (attempts.length - i);
  return 1 - allWrong;
}
