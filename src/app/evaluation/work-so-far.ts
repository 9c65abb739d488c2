import { whyLost } from "../../domain/evaluation/lost-samples.ts";
import { type EvalSample, evalSampleSchema } from "../../domain/evaluation/sample.ts";
import type { Sample } from "../../domain/runs/run.ts";
import type { ScorerSpec } from "../../domain/scoring/scorers/scorers.ts";

/** By index. */
export interface WorkSoFar {
  /** The samples that need nothing more. */
  readonly finished: ReadonlySet<number>;
  /** Those that failed, or lack a score that they should have. */
  readonly lost: ReadonlySet<number>;
  /** Those of `lost` that have a reply, and so need only to be scored. */
  readonly ungraded: ReadonlyMap<number, EvalSample>;
}

export async function workSoFar(samples: AsyncIterable<Sample>, scorers: readonly ScorerSpec[]): Promise<WorkSoFar> {
  const [finished, lost] = [new Set<number>(), new Set<number>()];
  const ungraded = new Map<number, EvalSample>();
  for await (const stored of samples) {
    const sample = stored.status === "scored" ? undefined : evalSampleSchema.parse(stored);
    if (!sample || whyLost(sample, scorers) === undefined) finished.add(stored.index);
    else lost.add(sample.index);
    if (sample?.output != null && lost.has(sample.index)) ungraded.set(sample.index, sample);
  }
  return { finished, lost, ungraded };
}
