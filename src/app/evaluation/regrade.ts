import { isDeepStrictEqual } from "node:util";
import { initialState } from "../../domain/evaluation/eval-case.ts";
import { type EvalRequest, type EvalSpec, evalSpecSchema, regradingSchema } from "../../domain/evaluation/eval-spec.ts";
import { evalSampleSchema } from "../../domain/evaluation/sample.ts";
import { cursorFrom, MAX_PAGE_SIZE } from "../../domain/page.ts";
import { isFinished } from "../../domain/runs/kind-names.ts";
import type { Sample } from "../../domain/runs/run.ts";
import { readsToolCalls } from "../../domain/scoring/scorers/scorers.ts";
import { specError } from "../../domain/validation.ts";
import type { RunStore } from "../../ports/run-store.ts";
import type { NamedEvals } from "./named-evals.ts";
import { type SampleAnswerer, unanswered } from "./run-sample.ts";

/**
 * Builds a regrade's spec: that of the run which has the replies, with the request's scorers and other scoring keys.
 */
export async function regradingSpec(
  request: EvalRequest,
  source: string,
  runs: RunStore,
  evals: NamedEvals,
): Promise<EvalSpec> {
  const run = await runs.find(source);
  if (run?.kind !== "eval") throw specError("replies_from", `there is no eval run "${source}".`);
  if (!isFinished(run.status)) throw specError("replies_from", `${source} is ${run.status}. Wait for it to end.`);
  const original = run.spec;
  const spec = evalSpecSchema.parse({ ...original, ...request });
  for (const key of Object.keys(request) as (keyof EvalRequest)[]) {
    if (key === "replies_from" || key in regradingSchema.shape || isDeepStrictEqual(spec[key], original[key])) continue;
    throw specError(key, `the replies of ${source} were given under ${JSON.stringify(original[key])}. Leave it so.`);
  }
  // The present version of a module in scorers/ is pinned, so that a regrade can try a corrected function.
  const unpinned = spec.scorers.map((each) =>
    typeof each !== "string" && "hash" in each ? { ...each, hash: undefined } : each,
  );
  return evals.repin({ ...spec, scorers: request.scorers ?? unpinned });
}

/**
 * Answers each sample with the reply that another run saved. Samples come mostly in order, so one page is held at a
 * time.
 */
export function savedReplies(source: string, spec: EvalSpec, runs: Pick<RunStore, "samples">): SampleAnswerer {
  let held: { start: number; samples: Promise<Map<number, Sample>> } | undefined;
  const pageFrom = async (start: number): Promise<Map<number, Sample>> => {
    const { data } = await runs.samples(source, { limit: MAX_PAGE_SIZE, cursor: cursorFrom(start) });
    return new Map(data.map((sample) => [sample.index, sample]));
  };

  return async (question) => {
    const start = question.index - (question.index % MAX_PAGE_SIZE);
    if (held?.start !== start) held = { start, samples: pageFrom(start) };
    const value = (await held.samples).get(question.index);
    if (!value) {
      const error = `${source} stopped before this sample. Resume it, and then this run.`;
      return { ...unanswered(question, initialState(question.row, spec)), error };
    }
    const sample = evalSampleSchema.parse(value);
    if (sample.output === null) return sample;
    const state = !sample.tool_calls && spec.scorers.some(readsToolCalls) && initialState(question.row, spec);
    if (state && state.tools.length > 0) {
      const error = `${source} is from a release that did not save tool calls. Run the eval again.`;
      return { ...unanswered(question, state), error };
    }
    return { ...sample, scores: {}, cost: 0, cached: true };
  };
}
