import type { Score } from "../../src/domain/scoring/score.ts";
import type { ScorerServices } from "../../src/domain/scoring/scorers/scorer.ts";
import { createScorer, scorerSpecSchema } from "../../src/domain/scoring/scorers/scorers.ts";
import { offloader } from "./offloader.ts";

/** Scores one reply with a scorer that needs no model or command, written as it would be in a spec. */
export async function score(
  spec: unknown,
  output: string,
  target: string | string[],
  choices: string[] = [],
  question = "",
): Promise<Score> {
  const scorer = createScorer(scorerSpecSchema.parse(spec), { runInPool: offloader.run } as ScorerServices);
  const input = [{ role: "user", content: question } as const];
  return scorer({ input, output, targets: [target].flat(), choices, values: {} }, new AbortController().signal);
}
