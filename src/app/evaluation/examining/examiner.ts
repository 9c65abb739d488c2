import { groupsOf } from "../../../domain/evaluation/eval-case.ts";
import type { EvalSpec } from "../../../domain/evaluation/eval-spec.ts";
import { whyLost } from "../../../domain/evaluation/lost-samples.ts";
import type { EvalSample } from "../../../domain/evaluation/sample.ts";
import type { CircuitBreaker } from "../../models/calls/circuit-breaker.ts";
import type { RunView } from "../../runs/run-context.ts";
import type { Toolbox } from "../../runs/run-kind.ts";
import { openScorers } from "../../scoring/open-scorers.ts";
import { savedReplies } from "../regrade.ts";
import { type SampleSink, sampleGrader } from "./grade-sample.ts";
import { LossWatch } from "./loss-watch.ts";
import { openSolvers } from "./open-solvers.ts";
import { type Question, type SampleTaker, sampleTaker } from "./take-sample.ts";

/** An eval's model and scorers, open. */
export interface Examiner {
  /** Gets a reply, unless `ungraded` has one, and then scores and saves it. */
  examine(question: Question, ungraded: EvalSample | undefined, sink: SampleSink): Promise<void>;
  close(): Promise<void>;
}

/** What holds up the calls to an eval's model, and those to its judges. */
export interface CircuitBreakers {
  readonly model: CircuitBreaker;
  readonly judges: CircuitBreaker;
}

export async function openExaminer(
  spec: EvalSpec,
  run: RunView,
  tools: Toolbox,
  breakers: CircuitBreakers,
): Promise<Examiner> {
  const { rows } = await tools.datasets.get(spec.dataset);
  const losses = new LossWatch(Math.min(rows, spec.limit ?? rows) * spec.repeats);
  const replies = await openReplies(spec, run, tools, breakers.model);
  try {
    const { customScorers } = await tools.evals.codeOf(spec);
    const terms = { subject: spec.model, seed: spec.seed, cache: spec.cache, maxCost: spec.max_cost, customScorers };
    const scorers = await openScorers(spec.scorers, run, { ...terms, breaker: breakers.judges }, tools);
    const grade = sampleGrader(scorers, breakers.judges);
    return {
      examine: (question, ungraded, sink) =>
        losses.take(async () => {
          const sample = ungraded ?? (await replies.take(question, sink.signal));
          const groups = spec.group_by.length > 0 ? groupsOf(question.row, spec.group_by) : undefined;
          return whyLost(await grade({ ...sample, groups }, question.row.values, sink), spec.scorers);
        }, sink.signal),
      close: () => scorers.close().finally(replies.close),
    };
  } catch (error) {
    await replies.close();
    throw error;
  }
}

async function openReplies(
  spec: EvalSpec,
  run: RunView,
  tools: Toolbox,
  breaker: CircuitBreaker,
): Promise<{ take: SampleTaker; close(): Promise<void> }> {
  if (spec.replies_from !== undefined) {
    return { take: savedReplies(spec.replies_from, spec, tools), close: async () => {} };
  }
  const solve = await openSolvers(spec, tools, { signal: run.signal, runId: run.id, maxCost: spec.max_cost });
  const terms = { runId: run.id, maxCost: spec.max_cost, cache: spec.cache };
  const model = await tools.chats.open(spec.model, await run.model(spec.model), terms, run.fetching);
  return { take: sampleTaker(model, solve, spec, breaker), close: () => model.close() };
}
