import {
  type EvalRequest,
  type EvalSpec,
  evalRequestSchema,
  evalSpecSchema,
} from "../../domain/evaluation/eval-spec.ts";
import type { EvalResult } from "../../domain/runs/results.ts";
import { selectRows } from "../../domain/runs/spec.ts";
import type { StoredRow } from "../../ports/dataset-store.ts";
import { forEachConcurrently } from "../concurrency/for-each-concurrently.ts";
import { CircuitBreaker } from "../models/calls/circuit-breaker.ts";
import type { RunKind } from "../runs/run-kind.ts";
import { Crew } from "../runs/sharding/crew.ts";
import { type EvalItem, openEvalHand } from "./eval-hand.ts";
import type { CircuitBreakers } from "./examining/examiner.ts";
import { openExaminer } from "./examining/examiner.ts";
import type { Question } from "./examining/take-sample.ts";
import { prepareEval } from "./prepare-eval.ts";
import { summariseRun } from "./summarise-run.ts";
import { workSoFar } from "./work-so-far.ts";

export const evaluation: RunKind<EvalRequest, EvalSpec> = {
  idPrefix: "v",
  schema: evalRequestSchema,
  prepare: prepareEval,

  async execute(stored, run, tools): Promise<EvalResult> {
    // A run that an older version stored lacks the newer keys.
    const spec = evalSpecSchema.parse(stored);
    const dataset = await tools.datasets.get(spec.dataset);
    const ids = selectRows(dataset.rows, spec);
    const total = ids.length * spec.repeats;
    // First, so that no helper of an earlier attempt adds to the samples unseen.
    await run.site?.parts.clear(run.site.attempt);
    const { finished, lost, ungraded } = await workSoFar(run.samples(), spec.scorers);
    // What was lost before comes last, or a patch of bad rows would stop every attempt at the same place.
    const passes: Wanted[] = [(index) => !finished.has(index) && !lost.has(index)];
    if (lost.size > 0) passes.push((index) => lost.has(index));
    let done = finished.size;
    const report = (): Promise<void> =>
      run.progress({ stage: "evaluating", done, total, detail: breakers.model.reason ?? breakers.judges.reason });
    // If the store is failing, the next sample will say so.
    const onDelay = (): void => void report().catch(() => {});
    const breakers: CircuitBreakers = { model: new CircuitBreaker(onDelay), judges: new CircuitBreaker(onDelay) };

    if (run.site) {
      const hand = await openEvalHand(spec, run, tools, breakers);
      const onProgress = (count: number): Promise<void> => {
        done = finished.size + count;
        return report();
      };
      const crew = new Crew(run.site, hand, { signal: run.signal, onProgress });
      try {
        for (const wanted of passes) for await (const _ of crew.map(0, items(ids, spec.repeats, wanted)));
      } finally {
        await crew.stop();
        await hand.close();
      }
    } else {
      const examiner = await openExaminer(spec, run, tools, breakers);
      try {
        await report();
        for (const wanted of passes) {
          await forEachConcurrently(
            questions(tools.datasets.scan(dataset, ids), spec.repeats, wanted),
            { concurrency: spec.concurrency, signal: run.signal },
            async (question, signal) => {
              await examiner.examine(question, ungraded.get(question.index), { addSample: run.addSample, signal });
              done++;
              await report();
            },
          );
        }
      } finally {
        await examiner.close();
      }
    }
    return summariseRun(spec, run, total);
  },

  openHand: (stored, run, tools) => openEvalHand(evalSpecSchema.parse(stored), run, tools),

  isIncomplete: (result) => (result as EvalResult).counts.failed > 0,
};

/** Picks samples by their index. */
type Wanted = (index: number) => boolean;

function* items(ids: readonly number[], repeats: number, wanted: Wanted): Generator<EvalItem> {
  let index = 0;
  for (const rowId of ids) {
    for (let repeat = 0; repeat < repeats; repeat++, index++) {
      if (wanted(index)) yield { index, rowId };
    }
  }
}

async function* questions(rows: AsyncIterable<StoredRow>, repeats: number, wanted: Wanted): AsyncGenerator<Question> {
  let index = 0;
  for await (const row of rows) {
    for (let repeat = 0; repeat < repeats; repeat++, index++) {
      if (wanted(index)) yield { index, row, repeat };
    }
  }
}
