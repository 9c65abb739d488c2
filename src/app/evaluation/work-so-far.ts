import { type EvalSample, evalSampleSchema } from "../../domain/evaluation/sample.ts";
import type { Sample } from "../../domain/runs/run.ts";

/** By index. */
export interface WorkSoFar {
  /** The samples that need nothing more. */
  readonly finished: ReadonlySet<number>;
  /** Those that have a reply which a scorer failed on. */
  readonly ungraded: ReadonlyMap<number, EvalSample>;
}

export async function workSoFar(samples: AsyncIterable<Sample>): Promise<WorkSoFar> {
  const finished = new Set<number>();
  const ungraded = new Map<number, EvalSample>();
  for await (const sample of samples) {
    if (sample.status !== "failed") finished.add(sample.index);
    else if (sample.output !== null) ungraded.set(sample.index, evalSampleSchema.parse(sample));
  }
  return { finished, ungraded };
}
