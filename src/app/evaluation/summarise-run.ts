import { getOrCreate } from "../../domain/collections.ts";
import type { EvalSpec } from "../../domain/evaluation/eval-spec.ts";
import { whyLost } from "../../domain/evaluation/lost-samples.ts";
import { missingOf, scoreStands } from "../../domain/evaluation/missing-scores.ts";
import { evalSampleSchema } from "../../domain/evaluation/sample.ts";
import { Tally } from "../../domain/evaluation/tally.ts";
import type { EvalResult } from "../../domain/runs/results.ts";
import { scorerName } from "../../domain/scoring/scorers/scorers.ts";
import type { RunContext } from "../runs/run-context.ts";
import { tooManyLost } from "./examining/loss-watch.ts";

/**
 * From the stored samples, in their order, so that the result does not depend on timing or on interruptions. Throws if
 * any scorer lacks too many of them.
 */
export async function summariseRun(spec: EvalSpec, run: RunContext, total: number): Promise<EvalResult> {
  const tally = new Tally(spec);
  let firstError: string | null = null;
  let firstUnscored: string | undefined;
  let unscored = 0;
  const firstLosses = new Map<string, string>();
  for await (const stored of run.samples()) {
    const sample = evalSampleSchema.parse(stored);
    tally.add(sample);
    firstError ??= sample.error;
    const whyUnscored = sample.status === "unscored" ? whyLost(sample, spec.scorers) : undefined;
    if (whyUnscored !== undefined) unscored++;
    firstUnscored ??= whyUnscored;
    for (const scorer of spec.scorers) {
      const reason = whyLost(sample, [scorer]);
      if (reason !== undefined) getOrCreate(firstLosses, scorerName(scorer), () => reason);
    }
  }
  const result = tally.result();
  for (const [scorer, reason] of firstLosses) {
    const { missing, total: due } = missingOf(result, scorer);
    if (!scoreStands(missing, due)) throw tooManyLost(`${missing} of ${due}`, reason);
  }
  const failures = `${result.counts.failed} of ${total} samples failed. The first error: ${firstError}`;
  await run.retract((warning) => /^\d+ of \d+ samples (failed|could not be scored)\./.test(warning));
  if (result.counts.failed > 0) await run.warn(failures);
  if (unscored > 0) await run.warn(`${unscored} of ${total} samples could not be scored. The first: ${firstUnscored}`);
  return result;
}
